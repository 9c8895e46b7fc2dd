"""Loading one graph from each layout, on running actors."""

import statistics

import polars as pl

from benchmarks import graphs, measure, report

HEADER = "layout", "size", "load", "per edge", "compared with", "ratio per edge", "the same in CPU time"
GRAPHS = ("web20",)
PLAIN = "edges"
URLS, QUOTED_TEXT, QUOTED_INTEGERS = WITH_A_PEER = "edges, URLs as ids", "quoted CSV, text", "quoted CSV, integers"
TINY_PARTS = 20_000

SOURCE, TARGET = pl.col("source"), pl.col("target")
_NOISE = (SOURCE.cast(pl.Int64) * 7919 + TARGET.cast(pl.Int64) * 104_729) % 9973 + 1


def _url(number):
    """A thousand pages to a site."""
    return pl.format("https://www.site{}.example.org/articles/{}.html", number // 1000, number)


def _lists(edges, link=TARGET, separator=" "):
    return edges.group_by("source", maintain_order=True).agg(links=link.cast(pl.String).str.join(separator))


def _layouts(edges):
    """For each layout: its file's suffix, its heading, and a query for its lines."""
    vertices, count = edges.select(pl.max_horizontal(SOURCE, TARGET).max() + 1, pl.len()).collect().row(0)
    links, long = pl.col("links"), 10**12

    def lines(template, *fields, of=edges):
        return of.select(line=pl.format(template, *fields))

    labelled = lines("v {} {}", SOURCE, SOURCE % 50, of=pl.LazyFrame({"source": range(vertices)}))
    banner = f"%%MatrixMarket matrix coordinate pattern general\n{vertices} {vertices} {count}\n"
    return {
        PLAIN: ("el", "", lines("{} {}", SOURCE, TARGET)),
        "edges, CSV with CRLF": ("csv", "source,target\r\n", lines("{},{}\r", SOURCE, TARGET)),
        "edges, 13-digit ids": (
            "long",
            "",
            lines("{} {}", *(id.cast(pl.Int64) * 7919 + long for id in (SOURCE, TARGET))),
        ),
        "edges, weights like 12.34": ("wel", "", lines("{} {} {}", SOURCE, TARGET, (_NOISE / 100).round(2))),
        "edges, 17-digit weights": ("full", "", lines("{} {} {}", SOURCE, TARGET, _NOISE / 9973)),
        "adjacency": ("adj", "", lines("{} {}", SOURCE, links, of=_lists(edges))),
        "ranked": ("ranked", "", lines("{}\t1.0\t{}", SOURCE, links, of=_lists(edges, separator=","))),
        "mtx": ("mtx", banner, lines("{} {}", SOURCE + 1, TARGET + 1)),
        "dimacs": ("gr", f"p sp {vertices} {count}\n", lines("a {} {} {}", SOURCE + 1, TARGET + 1, _NOISE)),
        "tve": ("tve", f"t {vertices} {count}\n", pl.concat([labelled, lines("e {} {}", SOURCE, TARGET)])),
        "giraph": ("json", "", lines("[{},0,[{}]]", SOURCE, links, of=_lists(edges, pl.format("[{},1]", TARGET), ","))),
        "parquet": ("parquet", "", edges),
        URLS: ("urls", "", lines("{}\t{}", _url(SOURCE), _url(TARGET))),
        QUOTED_TEXT: ("quoted-text", '"source","target"\n', lines('"page{}","page{}"', SOURCE, TARGET)),
        QUOTED_INTEGERS: ("quoted-integers", '"source","target"\n', lines('"{}","{}"', SOURCE, TARGET)),
    }


def provide(name, folder):
    """The graph's file in each layout. One that is already in `folder` is used as it is."""
    plain = graphs.provide(name, folder)
    edges = pl.scan_csv(plain, separator=" ", has_header=False, schema={"source": pl.Int32, "target": pl.Int32})
    paths = {}
    for layout, (suffix, heading, query) in _layouts(edges).items():
        path = paths[layout] = plain.with_suffix(f".{suffix}")
        if not path.exists():
            with (partial := path.with_suffix(".partial")).open("wb") as file:
                file.write(heading.encode())
                file.flush()
                if layout == "parquet":
                    query.sink_parquet(file)
                else:
                    query.sink_csv(file, include_header=False, quote_style="never")
            partial.rename(path)
    return paths


def compare(setup):
    for name in setup.graphs or GRAPHS:
        paths = provide(name, setup.folder)
        ours = dict(zip(paths, _loads("bsp", paths.values(), setup.rounds), strict=True))
        theirs = dict(zip(WITH_A_PEER, _loads("polars", map(paths.get, WITH_A_PEER), setup.rounds), strict=True))
        plain = ours[PLAIN]
        for layout, load in [*ours.items(), *theirs.items()]:
            # Each row of tve is two edges.
            rows = load["edges"] // (2 if layout == "tve" else 1)
            same = (load["vertices"], rows) == (plain["vertices"], plain["edges"])
            measure.require(same, f"{layout} gives another graph")
        for layout, load in ours.items():
            rival, its_load = ("Polars and SciPy", theirs[layout]) if layout in theirs else ("plain edges", plain)
            yield (
                f"{layout}, {name}",
                report.amount(paths[layout].stat().st_size, "bytes"),
                report.amount(load["seconds"], "s"),
                report.amount(1e9 * load["seconds"] / load["edges"], "ns"),
                f"{rival}, {report.amount(its_load['seconds'], 's')}",
                *(
                    f"{load[clock] / load['edges'] / (its_load[clock] / its_load['edges']):.2f}x"
                    for clock in ("seconds", "cpu")
                ),
            )
    yield _tiny_parts(setup)


def _tiny_parts(setup):
    (folder := setup.scratch / "parts").mkdir()
    for part in range(TINY_PARTS):
        (folder / f"part-{part:05}").write_text("".join(f"{part} {part * step % TINY_PARTS}\n" for step in range(10)))
    (load,) = _loads("bsp", [folder], setup.rounds)
    measure.require(load["edges"] == 10 * TINY_PARTS, "the parts give another graph")
    return f"{TINY_PARTS:,} parts of 10 edges", "", report.amount(load["seconds"], "s"), "", "", "", ""


def _loads(library, paths, rounds):
    loads = measure.reported(measure.peer("loading_peers", library, rounds, *paths))
    return [{**load, **{clock: statistics.median(load[clock]) for clock in ("seconds", "cpu")}} for load in loads]
