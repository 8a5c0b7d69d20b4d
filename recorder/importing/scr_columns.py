"""Which column of a log is which of SCR's sensors and actions, and in what unit its heading says that it is."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from torcs_sim.errors import DriveError, require_known
from torcs_sim.scr.messages import SIZES

ACTIONS = "steer", "accel", "brake"
CLOCKS = "timestamp", "time", "step"  # whose unit, and whether they are the game's or the wall's, nothing says
UNUSED = "clutch", "focus", "meta", "lap", "totalDistFromStart"
SPEED_UNITS = {"km/h": 1.0, "m/s": 3.6, "mph": 1.609344}
UNITS: dict[str, dict[str, float]] = {  # what turns each into SCR's
    **dict.fromkeys(("speedX", "speedY", "speedZ"), SPEED_UNITS),
    **dict.fromkeys(ACTIONS, {"%": 0.01}),  # noqa: RUF024
    "angle": {"rad": 1.0, "deg": math.pi / 180},
    "curLapTime": {"s": 1.0, "ms": 0.001},
}
UNIT_WORDS = {"kmh": "km/h", "kph": "km/h", "kmph": "km/h", "mps": "m/s", "ms": "ms", "mph": "mph"}
UNIT_WORDS |= {"rad": "rad", "radians": "rad", "deg": "deg", "degrees": "deg", "pct": "%", "percent": "%"}
UNIT_WORDS |= {"s": "s", "sec": "s", "seconds": "s", "m": "m", "metres": "m", "meters": "m"}
FILLERS = {"cmd", "command", "control", "data", "value", "values", "sensor", "sensors", "input", "action", "state"}
FILLERS |= {"of", "on", "to", "the", "pedal"}
OTHER_QUANTITIES = {"desired", "prev", "previous", "next", "max", "min", "mean", "avg", "predicted", "delta", "best"}
SPELLINGS = {  # besides each one's own name
    "steer": "steering steeringangle steerangle steeringwheel",
    "accel": "acceleration accelerate accelerator throttle gas",
    "brake": "braking brakes break",
    "angle": "angletotrackaxis angletotrack angletrackaxis trackangle",
    "curLapTime": "currentlaptime laptime",
    "distFromStart": "distancefromstart distancefromstartline distfromstartline",
    "distRaced": "distanceraced distancecovered",
    "fuel": "fuellevel",
    "racePos": "raceposition",
    "rpm": "enginespeed",
    "speedX": "speed longitudinalspeed velocityx vx",
    "speedY": "lateralspeed velocityy vy",
    "speedZ": "verticalspeed velocityz vz",
    "trackPos": "trackposition distancefromcenter distancefromcentre",
    "wheelSpinVel": "wheelspin wheelspinvelocity wheelv wheelvel wheelvelocity wheelvelocities wheelspeed",
    "track": "trackedge trackedges trackedgesensors tracksensor tracksensors rangefinder rangefinders distancesfromedge"
    " edge trackdist trackdistance",
    "opponents": "opponent opponentsensor opponentsensors opp",
    "step": "tick frame",
}
NAMES = {
    spelling: name
    for name in (*ACTIONS, *SIZES, *CLOCKS, *UNUSED)
    for spelling in (name.lower(), *SPELLINGS.get(name, "").split())
}
MIN_GLUED_LETTERS = 5  # a shorter name counts only as a whole word, or any heading that ends in z would do
MAX_REORDERED_WORDS = 4
FOCUS_RAYS = 5


class Match(NamedTuple):
    name: str
    number: int | None
    prefix_letters: int
    scale: float | None = None  # to SCR's unit, if the heading has one
    angle_deg: float = 0.0  # the number, with its sign and decimals


class Assignment(NamedTuple):
    """A sensor of many numbers has a key for each, such as track0; or its plain name, if one cell holds them all."""

    columns: dict[str, int]
    unknown: list[int]
    angles_deg: tuple[float, ...]  # if the range finders' headings are their angles


@lru_cache(4096)
def match_heading(heading: str) -> Match | None:
    """By its words in any order, or else by the longest name in which it ends. Numbers and units do not count."""
    heading = re.sub(r"(?i)\bm/s\b", " mps", re.sub(r"(?i)km/h", "kmh", heading[:200])).replace("%", " pct")
    bare = re.sub(r"\([^)\d]*\)|\[[^\]\d]*\]", "", heading)
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", bare)]
    words = words[:1] + [word for word in words[1:] if word not in FILLERS and word not in UNIT_WORDS]
    if OTHER_QUANTITIES.intersection(words):
        return None
    letters, numbers = "".join(words), re.findall(r"-?\d+(?:\.\d+)?", bare)
    orders = itertools.permutations(words) if len(words) <= MAX_REORDERED_WORDS else ()
    tails = {"".join(words[first:]) for first in range(len(words))}
    fitting = [each for each in map("".join, orders) if each in NAMES][:1] or [
        each for each in NAMES if each in tails or (len(each) >= MIN_GLUED_LETTERS and letters.endswith(each))
    ]
    if not fitting:
        return Match("track", int(numbers[-1].lstrip("-").split(".")[0]), 0) if _is_ray(words, numbers) else None
    name = NAMES[spelling := max(fitting, key=len)]
    if numbers and SIZES.get(name, 1) == 1 and name != "focus" and not bare.lstrip()[0].isdigit():
        return None  # such as steer_t1
    if "target" in words and name not in ACTIONS:  # what a learner is to predict, or else what a controller aims at
        return None
    units = [UNIT_WORDS[word] for word in re.findall("[a-z]+", heading.lower())[1:] if word in UNIT_WORDS]
    unit = "m/s" if units == ["ms"] and name.startswith("speed") else "".join(units[-1:])
    scale, signed = UNITS.get(name, {}).get(unit), float(numbers[-1]) if numbers else 0.0
    return Match(name, int(abs(signed)) if numbers else None, len(letters) - len(spelling), scale, signed)


def spread_headings(headings: Sequence[str], width: int) -> list[str]:
    """Some clients write one heading over all of a sensor's numbers, which the width of a row then bears out."""
    sizes = [
        {**SIZES, "focus": FOCUS_RAYS}.get(match.name, 1) if match and match.number is None else 1
        for match in map(match_heading, headings)
    ]
    if sum(sizes) != width:
        return list(headings)
    pairs = zip(headings, sizes, strict=True)
    return [f"{heading}_{place}" if size > 1 else heading for heading, size in pairs for place in range(size)]


def assign_columns(headings: Sequence[str], width: int, told: Sequence[str], texts: Collection[int]) -> Assignment:
    """`told` are --column's words, and `texts` the columns that hold no numbers."""
    named = {key: index for word in told for key, index in _told(word, headings, width).items()}
    candidates, unknown = defaultdict(list), []
    for index, match in enumerate(_matches(headings, width)):
        if index in named.values() or (index in texts and not (match and match.name in ACTIONS)):
            continue
        if match is None:
            unknown.append(index)
        elif match.name not in UNUSED:
            candidates[match.name].append((match, index))

    found: dict[str, int] = {}
    angles_deg: tuple[float, ...] = ()
    for name, matches in candidates.items():
        if any(key.rstrip("0123456789") == name for key in named) and len(matches) <= 2:
            continue
        chosen = _plainest(name, matches)
        unknown += [index for match, index in matches if (match, index) not in chosen and name != "gear"]
        if name == "track" and len(chosen) <= SIZES[name] < max(abs(match.angle_deg) for match, _ in chosen) - 1:
            chosen.sort(key=lambda each: each[0].angle_deg)
            angles_deg = tuple(match.angle_deg for match, _ in chosen)
            keys = [f"track{round(place * 18 / max(1, len(chosen) - 1))}" for place in range(len(chosen))]
        else:
            keys = [_key(name, match.number, [each.number for each, _ in chosen]) for match, _ in chosen]
        if len(set(keys)) < len(keys) and name not in ("gear", *CLOCKS):
            first, second = (headings[index] for _, index in chosen[:2])
            raise DriveError(f"both {first!r} and {second!r} could be {name}: choose with --column {name}=NAME")
        found |= dict(reversed([(key, index) for key, (_, index) in zip(keys, chosen, strict=True)]))
    return Assignment(found | named, sorted(unknown), angles_deg)


def told_scales(words: Sequence[str]) -> dict[str, float]:
    """From --unit's words, such as speed=m/s or rpm=10000."""
    scales = {}
    for word in words:
        name, unit = _ours(word).name, word.partition("=")[2].strip().lower()
        known = UNITS.get(name, {})
        if not (scale := known.get(unit) or (re.fullmatch(r"-?\d{1,6}(\.\d+)?", unit) and float(unit))):
            raise DriveError(f"--unit {word}: give {''.join(f'{each}, ' for each in known)}or a factor to SCR's unit")
        scales[name] = scale
    return scales


def _is_ray(words: Sequence[str], numbers: Sequence[str]) -> bool:
    return bool(numbers) and list(words) in (["sensor"], ["sensors"], ["ray"], ["lidar"], ["range"])


def _plainest(name: str, matches: Sequence[tuple[Match, int]]) -> list[tuple[Match, int]]:
    """Those with the shortest prefix; and of a series, the numbered ones rather than one named like them all."""
    shortest = min(match.prefix_letters for match, _ in matches)
    plainest = [(match, index) for match, index in matches if match.prefix_letters == shortest]
    numbered = [(match, index) for match, index in plainest if match.number is not None]
    if len(plainest) == SIZES.get(name, 1) > 1 and not numbered:  # one heading, repeated
        return [(match._replace(number=place), index) for place, (match, index) in enumerate(plainest)]
    return numbered or plainest


def _matches(headings: Sequence[str], width: int) -> list[Match | None]:
    """Some clients write more numbers than headings. Those carry on a series at the end."""
    matches = list(map(match_heading, headings))
    while len(matches) < width:
        last = matches[-1] if matches else None
        carries_on = last and last.number is not None and last.number + 1 < SIZES.get(last.name, 1)
        matches.append(
            last._replace(number=last.number + 1) if last and last.number is not None and carries_on else None
        )
    return matches


def _key(name: str, number: int | None, series: Sequence[int | None]) -> str:
    """A whole series counts in order. Part of one counts from 0, unless it reaches a number that only 1 leads to."""
    size = SIZES.get(name, 1)
    if size == 1 or number is None:
        return name
    if len(numbers := sorted({each for each in series if each is not None})) == size:
        return f"{name}{numbers.index(number)}"
    if (place := number - (size in series)) not in range(size):
        raise DriveError(f"{name} has {size} numbers, so a column of it cannot be number {number}: rename or remove it")
    return f"{name}{place}"


def _ours(word: str) -> Match:
    match = match_heading(ours := word.partition("=")[0].strip())
    require_known("sensor or action", match.name if match else ours, (*ACTIONS, *SIZES))
    assert match
    return match


def _told(word: str, headings: Sequence[str], width: int) -> dict[str, int]:
    """Such as steer=wheel; steer=3, by position; or track=7-25."""
    match, theirs = _ours(word), word.partition("=")[2].strip()
    folded = [heading.casefold() for heading in headings]
    if theirs.casefold() in folded:
        return {_key(match.name, match.number, []): folded.index(theirs.casefold())}
    if span := re.fullmatch(r"(\d{1,6})(?:-(\d{1,6}))?", theirs):
        columns = range(int(span[1]) - 1, int(span[2] or span[1]))
        if len(columns) == 1 and columns[0] in range(width):
            return {_key(match.name, match.number, []): columns[0]}
        if 1 < len(columns) <= SIZES.get(match.name, 1) and columns[0] >= 0 and columns[-1] < width:
            return {f"{match.name}{place}": index for place, index in enumerate(columns)}
    raise DriveError(f"--column {word} fits no column: give a heading, a number from 1 to {width}, or a range of them")
