"""Whether rows without a telling header are edges, adjacency lists or ranked lists."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Literal

from bsp.io.reading.files import InputFile
from bsp.io.reading.guessing.spelling import is_decimal, is_integer, is_list, is_number, is_numbers
from bsp.messages import quote

Kind = Literal["edges", "adjacency", "ranked"]


class Shape:
    """The evidence in sampled rows. "Mostly" lets a faulty row be reported as such, not change the layout."""

    def __init__(self, rows: Sequence[list[str]], decimal_commas: bool) -> None:
        self.rows, self._commas = rows, decimal_commas
        self.widths = {len(row) for row in rows}
        self.has_lists = any(is_list(field) for row in rows for field in row[1:])
        self._repeated = next((id for id, count in Counter(row[0] for row in rows).items() if count > 1), None)

    def kind(self, file: InputFile, weighted: bool | None) -> Kind:
        def tie(evidence: str, *formats: str) -> Exception:
            choices = f"--format {', '.join(formats[:-1])} or {formats[-1]}"
            return file.error(f"can be read in more than one way, as {evidence}; choose {choices}")

        if self.widths == {1}:
            example = quote(self.rows[0][0])
            raise file.error(
                f"has one field in each row, such as {example}; fields are separated by tabs, commas, semicolons "
                "or blanks, and vertices without any links take --format adjacency"
            )
        if all(row[0].endswith(":") for row in self.rows):
            raise tie("every source ends in a colon, which would be part of its id", "edges", "adjacency")
        if self.has_decimals(1):
            if self._repeated is not None:
                raise tie(f"the second column holds ranks but {quote(self._repeated)} has two rows", "ranked", "edges")
            if self.widths == {2}:
                raise tie("the second column may hold ranks or targets", "ranked", "edges")
            return "ranked"
        if self.widths == {3} and all(row[1] == self.rows[0][1] and not row[1].isalnum() for row in self.rows):
            raise file.error(f"has {quote(self.rows[0][1])} between its ids; choose them with --columns 1,3")
        if self._repeated is not None:
            if self.has_lists and self._mostly(1, is_numbers) and self.widths <= {1, 2}:
                raise tie(f"rows hold lists but {quote(self._repeated)} has two rows", "adjacency", "edges")
            return "edges"
        if self.widths == {3} and self.has_decimals(2):
            return "edges"
        if len(self.widths) > 1 or self.has_lists:
            return self._kind_of_lists(tie)
        if self.widths == {2}:
            return "edges"
        if self.has_numbers(2) and (weighted or self.has_decimals(2) or not self.has_numbers(1)):
            return "edges"
        raise tie(f"no source repeats in rows of {max(self.widths)} fields", "edges", "adjacency", "ranked")

    def _kind_of_lists(self, tie: Callable[..., Exception]) -> Kind:
        if self.rank_is_last():
            return "ranked"
        if all(row[1:2] == ["1"] for row in self.rows):
            sources = [row[0] for row in self.rows]
            if "1" not in sources and all(map(is_integer, sources)):
                raise tie("the 1 in every row may be a rank or a link to vertex 1", "ranked", "adjacency")
            return "ranked"
        if any(is_list(field) for row in self.rows for field in row[2:]):
            raise tie("commas follow a second column that holds no ranks", "ranked", "adjacency", "edges")
        return "adjacency"

    def rank_is_last(self) -> bool:
        return self.has_decimals(-1) and not self.has_decimals(1)

    def has_numbers(self, column: int) -> bool:
        return self._mostly(column, lambda field: is_number(field, self._commas))

    def has_any_numbers(self, column: int) -> bool:
        """Whether most of the cells that are not empty hold numbers."""
        cells = [cell for cell in self._column(column) if cell]
        return 2 * sum(is_number(cell, self._commas) for cell in cells) > len(cells)

    def has_decimals(self, column: int) -> bool:
        """Whether a column holds numbers with fractions, which are not merely ids such as `0704.0001`."""
        commas = self._commas and (column == 1 or self.widths == {3}) and max(self.widths) > 2
        decimals = any(is_decimal(field, commas) for field in self._column(column) if not field.isdecimal())
        if not decimals or any(is_decimal(row[0]) for row in self.rows):
            return False
        # The last field of a row without links is its second too.
        if column == 1 and any(is_decimal(row[-1]) for row in self.rows if len(row) > 2):
            return any(is_decimal(row[1], commas) for row in self.rows if len(row) > 2) and self.has_numbers(1)
        return self._mostly(column, lambda field: is_number(field, commas))

    def _column(self, column: int) -> list[str]:
        return [row[column] for row in self.rows if len(row) > abs(column)]

    def _mostly(self, column: int, test: Callable[[str], bool]) -> bool:
        return 2 * sum(map(test, self._column(column))) >= len(self.rows)
