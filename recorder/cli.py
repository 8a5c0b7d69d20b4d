"""What every command shares: turning a config dataclass into a command line, and failures into one line."""

import functools
import importlib
import re
import signal
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, get_args, get_origin

import tyro
from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec, PrimitiveTypeInfo

HELP = {"-h", "--help"}
_as_text = ConstructorRegistry()


def refuse(message: str) -> NoReturn:
    raise _errors().DriveError(message)


def option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def require_range(config: object, **bounds: tuple[float, float]) -> None:
    """Refuse a config whose named fields hold numbers outside their (low, high)."""
    for name, (low, high) in bounds.items():
        for value in held if isinstance(held := getattr(config, name), tuple) else [held]:
            if isinstance(value, int | float) and not low <= value <= high:
                refuse(f"{option(name)} must be from {low:,} to {high:,}, not {value}")


def conform(config: Any) -> None:
    """Give each field its declared type, whether it came from a command line, a file or Python."""
    for each in fields(config):
        if (value := getattr(config, each.name)) is not each.default:
            object.__setattr__(config, each.name, conformed(each.name, each.type, value))


def conformed(name: str, kind: Any, value: Any) -> Any:
    from pydantic import ValidationError  # here, since --help need not wait for it

    is_tuple = get_origin(get_args(kind)[0] if get_origin(kind) is Annotated else kind) is tuple
    is_lone = is_tuple and (isinstance(value, str) or not isinstance(value, Iterable))
    try:
        return _adapter(kind).validate_python([value] if is_lone else value)
    except ValidationError as error:
        causes = " or ".join(
            each["msg"].split(", unable")[0].removeprefix("Input should be ") for each in error.errors()
        )
        refuse(f"{option(name)} cannot be {value!r}: it must be {causes}")


def run(commands: Mapping[type, str], description: str | None = None) -> None:
    """Parse the command line into a config, and call the "module:function" that `commands` gives for its type.

    Several configs make subcommands: `ServeScrConfig` is `serve-scr`. The function is imported only after parsing, so
    `--help` and mistakes are answered at once.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that workers are stopped and files closed
    try:
        config = parse(list(commands), sys.argv[1:], description)
        module, function = commands[type(config)].split(":")
        getattr(importlib.import_module(module), function)(config)
    except KeyboardInterrupt:
        print("stopped", file=sys.stderr)
        sys.exit(130)
    except OSError as error:
        sys.exit(f"error: {error}: check the path, its permissions and the free space")
    except Exception as error:
        if isinstance(error, _errors().DriveError):
            sys.exit(f"error: {error}")
        raise


def parse(kinds: list[type], words: Sequence[str], description: str | None = None) -> Any:
    """tyro splits the words among the fields, and the config itself reads them, as it does from Python."""
    kind, program = kinds[0], Path(sys.argv[0]).name
    if len(kinds) > 1:
        named = {"-".join(re.findall("[A-Z][a-z]+", each.__name__)[:-1]).lower(): each for each in kinds}
        if not words or words[0] in HELP:
            briefly: dict[str, Any] = {name: _as_options(each, is_brief=True) for name, each in named.items()}
            tyro.extras.subcommand_cli_from_dict(briefly, args=["--help"], description=description)
        if words[0] not in named:
            _errors().require_known("command", words[0], named)
        kind, program, words = named[words[0]], f"{program} {words[0]}", words[1:]
    parsed: Any
    wants_help = not HELP.isdisjoint(words)
    options = _as_options(kind, is_brief=wants_help)
    try:
        parsed, unknown = tyro.cli(
            options, prog=program, args=words, registry=_as_text, return_unknown_args=True, console_outputs=wants_help
        )
    except SystemExit:
        if wants_help:
            raise
        refuse(f"an option has too few values, or an argument is missing: see {program} --help")
    for word in unknown:
        if not word.startswith("-"):
            refuse(f"{word!r} belongs to no option, and a switch takes no value: see {program} --help")
        _errors().require_known("option", word, [option(each.name) for each in fields(parsed)])
    return kind(**vars(parsed))


def _as_options(kind: type, is_brief: bool) -> type:
    """A field that is marked as advanced, or not, is None unless typed. Brief help leaves the advanced ones out."""

    def optional(each: Any) -> Any:
        hidden = is_brief and each.metadata["advanced"]
        marker = tyro.conf.Suppress if hidden else tyro.conf.DisallowNone
        return Annotated[each.type | None, marker, tyro.conf.arg(help_behavior_hint="")]

    marked = [
        (each.name, optional(each), field(default=None, metadata=each.metadata))
        for each in fields(kind)
        if "advanced" in each.metadata
    ]
    return make_dataclass(
        kind.__name__, marked, bases=(kind,), namespace={"__doc__": kind.__doc__}, frozen=True, kw_only=True
    )


@_as_text.primitive_rule
def _leave_as_text(info: PrimitiveTypeInfo) -> PrimitiveConstructorSpec | None:
    if info.type not in (int, float) and info.type_origin is not Literal:
        return None
    metavar = "{" + ",".join(get_args(info.type)) + "}" if info.type_origin else info.type.__name__.upper()
    return PrimitiveConstructorSpec(1, metavar, lambda words: words[0], lambda _: True, lambda value: [str(value)])


@functools.cache
def _adapter(kind: Any) -> Any:
    from pydantic import ConfigDict, TypeAdapter

    return TypeAdapter(kind, config=ConfigDict(coerce_numbers_to_str=True))


def _errors() -> Any:
    """Importing it brings in Gymnasium and NumPy, which would double the time that `--help` takes."""
    from torcs_sim import errors

    return errors
