"""Reads back what a page holds."""

import json


def data_of(html):
    return json.loads(html.partition('type="application/json">')[2].partition("</script>")[0])


def edges_of(data):
    ends = ([data["ids"][row] for row in data[end]] for end in ("sources", "targets"))
    return list(zip(*ends, *(column["texts"] for column in data["edgeColumns"]), strict=True))
