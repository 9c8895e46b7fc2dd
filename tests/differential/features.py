"""The features of a run, and seeded choices of them in which every two values that can meet do so.

A program takes seconds to compile and a setting milliseconds to run, so few programs each run in many settings.
"""

import itertools
import random

PROGRAM = {
    "message": [
        "float sum",
        "own combiner",
        "least record",
        "least number",
        "first",
        "records",
        "array sum",
        "first array",
        "arrays",
        "vectors",
    ],
    "sending": ["once", "both ways", "twice", "to anyone"],
    "halting": ["classic", "finishing", "unanimous", "ordered"],
    "along_edge": ["nothing", "weight", "columns", "state"],
    "weights": ["given", "absent", "ignored"],
    "edges": ["unread", "columns", "state"],
    "changes": ["none", "edges", "vertices"],
    "steering": ["none", "aggregators", "master", "plan"],
    "reading": ["none", "state", "edges"],
    "output": ["none", "rows"],
    "bounds": ["unchecked", "checked"],
}
SETTING = {
    "origin": ["read", "filtered", "subgraph", "saved", "saved and cut anew"],
    "storage": ["memory", "disk"],
    "rows": ["sorted", "shuffled", "by sort_edges"],
    "direction": ["directed", "undirected"],
    "used by": ["nothing", "pagerank", "weighted pagerank", "kcore and bfs"],
    "start": ["afresh", "resumed"],
    "hosts": ["one thread", "one partition", "one host", "several hosts"],
    "thresholds": ["default", "low", "low, pulling", "low, pushing"],
    "active": ["all", "listed", "a result", "listed, and only those visited"],
}

# Some paths need more than two features: giving up the rows, tiles with columns, lists of both directions,
# supersteps without barriers, and the three kinds of pull that stop early.
_PLAIN = {name: values[0] for name, values in PROGRAM.items()}
PINNED_PROGRAMS = [
    _PLAIN | {"halting": "unanimous", "sending": "twice", "bounds": "checked"},
    _PLAIN | {"halting": "unanimous", "along_edge": "columns"},
    _PLAIN | {"message": "records", "sending": "both ways", "along_edge": "weight", "bounds": "checked"},
    _PLAIN | {"message": "own combiner", "edges": "state", "bounds": "checked"},
    _PLAIN | {"message": "first", "halting": "finishing", "bounds": "checked"},
    _PLAIN | {"message": "least number", "halting": "finishing", "steering": "aggregators"},
    _PLAIN | {"message": "least record", "halting": "ordered", "bounds": "checked"},
]
PINNED_SETTING = {name: values[0] for name, values in SETTING.items()} | {"thresholds": "low, pulling"}
_NOT_ORDERED = {("steering", "plan"), ("reading", "state"), ("reading", "edges"), ("output", "rows")}


def is_possible(choice):
    """Whether these values, which need not be of all features, can be parts of one program."""
    has = set(choice.items())
    if ("halting", "ordered") in has and choice.get("message", "least record") != "least record":
        return False
    if ("halting", "ordered") in has and has & _NOT_ORDERED:
        return False
    return not {("along_edge", "state"), ("sending", "both ways")} <= has  # in-edges have no state


def pairs_in(choice):
    """A program that changes the graph ignores `ordered`, which then meets none of its other features."""
    pairs = set(map(frozenset, itertools.combinations(choice.items(), 2)))
    if choice.get("changes", "none") == "none":
        return pairs
    return {pair for pair in pairs if ("halting", "ordered") not in pair or "changes" in dict(pair)}


def possible_pairs(features):
    values = [(name, value) for name, some in features.items() for value in some]
    pairs = [dict(pair) for pair in itertools.combinations(values, 2)]
    return {frozenset(pair.items()) for pair in pairs if len(pair) == 2 and is_possible(pair)}


def covering(features, draw, first=()):
    """`first`, and then the best of some random choices, until every pair has been chosen."""
    chosen = list(first)
    unmet = possible_pairs(features).difference(*map(pairs_in, chosen))
    while unmet:
        wanted = dict(min(map(sorted, unmet)))
        tries = [{name: draw.choice(values) for name, values in features.items()} | wanted for _ in range(200)]
        chosen.append(max(filter(is_possible, tries), key=lambda choice: len(pairs_in(choice) & unmet)))
        unmet -= pairs_in(chosen[-1])
    return chosen


def cases(seed, settings_each):
    """Programs, each with its settings."""
    draw = random.Random(seed)
    programs = covering(PROGRAM, draw, PINNED_PROGRAMS)
    unmet = possible_pairs(PROGRAM | SETTING) - possible_pairs(PROGRAM)
    planned = [(program, [PINNED_SETTING] if program in PINNED_PROGRAMS else []) for program in programs]
    for turn in itertools.count():
        if turn >= settings_each and not unmet:
            return planned
        for program, settings in planned:
            tries = [{name: draw.choice(values) for name, values in SETTING.items()} for _ in range(30)]
            best = max(tries, key=lambda setting: len(pairs_in(program | setting) & unmet))
            if turn < settings_each or pairs_in(program | best) & unmet:
                settings.append(best)
                unmet -= pairs_in(program | best)
