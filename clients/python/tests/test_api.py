"""What a release exports works in all later ones, so `api.txt` may gain names and parameters, and lose none."""

import inspect
import re
import typing
from pathlib import Path

import steerway
import steerway.langchain
import steerway.types


def parameters(function):
    """Keeps their names and order, and whether each is optional or a keyword."""
    words = []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind is parameter.KEYWORD_ONLY and "*" not in words:
            words.append("*")
        if parameter.name != "self":
            words.append(parameter.name + ("" if parameter.default is parameter.empty else "="))
    return f"({', '.join(words)})"


def describe(name, value):
    if inspect.isfunction(value):
        yield name + parameters(value)
    elif typing.get_origin(value) is typing.Literal:
        yield f"{name}: {' '.join(typing.get_args(value))}"
    elif not inspect.isclass(value):
        yield name
    else:
        assigned = re.findall(r"self\.(\w+)(?=[,:]| =)", source_of(vars(value).get("__init__")))
        properties = [key for key, member in vars(value).items() if isinstance(member, property)]
        fields = {key for key in [*inspect.get_annotations(value), *assigned, *properties] if key[0] != "_"}
        bases = [base.__name__ for base in value.__bases__ if issubclass(base, BaseException)]
        made_by_users = name.endswith(("Client", "Policy", "Middleware", ".SteerwayError"))
        head = name + (parameters(value.__init__) if made_by_users else "") + "".join(f" < {base}" for base in bases)
        yield f"{head}: {' '.join(sorted(fields))}" if fields else head
        for key, member in sorted(vars(value).items()):
            special = key in ("__enter__", "__aenter__", "__iter__", "__aiter__")
            inherited = any(hasattr(base, key) for base in value.__bases__)  # LangChain's hooks
            if inspect.isfunction(member) and (key[0] != "_" or special) and not inherited:
                yield f"{name}.{key}{parameters(member)}"


def source_of(function):
    written = inspect.isfunction(function) and function.__code__.co_filename.endswith(".py")
    return inspect.getsource(function) if written else ""


def listing():
    types = re.findall(r"^(?:class )?(\w+)(?:\(| = )", inspect.getsource(steerway.types), re.MULTILINE)
    exports = {steerway: steerway.__all__, steerway.langchain: steerway.langchain.__all__, steerway.types: types}
    for module, names in exports.items():
        for name in sorted(names):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))


def test_the_public_names_are_those_listed():
    listed, found = set(Path(__file__).with_name("api.txt").read_text().splitlines()), set(listing())
    changes = [f"- {line}" for line in sorted(listed - found)] + [f"+ {line}" for line in sorted(found - listed)]
    assert not changes, "\n".join(["Restore what is gone, and add what is new to tests/api.txt:", *changes])
