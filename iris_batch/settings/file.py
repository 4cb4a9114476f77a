"""Reads a YAML file of settings.

It works on YAML's nodes and not on loaded values, so that a repeated key is seen, an error has a
line, and a name such as `no` or `007` stays text.
"""

import contextlib
import difflib
import functools
import os
from collections.abc import Mapping
from pathlib import Path

import yaml

from iris_batch import packages
from iris_batch.errors import UsageError
from iris_batch.settings import values

SIZE_LIMIT = 256 * 1024

_NEVER_IN_A_FILE = {
    "organization": "Give the organization as an argument or in IRIS_ORGANIZATION.",
    "token": "Give the token in GH_TOKEN.",
}


@functools.cache
def read_defaults() -> Mapping[str, object]:
    packages.require("yaml")
    package = Path(__file__).parents[1]
    installed = package / "config" / "defaults.yaml"
    in_checkout = package.parent / "config" / "defaults.yaml"
    return read_config(installed if installed.exists() else in_checkout)


def read_config(path: str | Path) -> dict[str, object]:
    root = _compose(path)
    if root is None or _is_null(root):
        return {}
    if not isinstance(root, yaml.MappingNode):
        raise UsageError(f"{path} must hold lines of 'key: value', such as 'parallelism: 8'.")
    settings: dict[str, object] = {}
    for key_node, node in root.value:
        place = f"{path}, line {key_node.start_mark.line + 1}"
        key = key_node.value if isinstance(key_node, yaml.ScalarNode) else "?"
        if key not in values.KINDS:
            raise UsageError(f"{place}: unknown key {key[:100]!r}. {_remedy(key)}")
        if key in settings:
            raise UsageError(f"{place}: {key} is repeated. Keep one.")
        settings[key] = _value(key, node, f"{place}: {key}", os.path.dirname(path))
    return settings


def _compose(path: str | Path) -> yaml.Node | None:
    try:
        with open(path, "rb") as file:
            content = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}. Check --config.") from None
    if len(content) > SIZE_LIMIT:
        raise UsageError(f"{path} is over the limit of {SIZE_LIMIT // 1024} KiB. Check --config.")
    try:
        root: yaml.Node | None = yaml.compose(content, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(
            f"{path}, line {line}: not valid YAML ({error.problem}). "
            "Write one document, indent with spaces, and put globs in quotes."
        ) from None
    except yaml.YAMLError:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, OverflowError):
        raise UsageError(
            f"{path} has an escape or a number that YAML rejects. Remove it."
        ) from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply. Write lines of 'key: value'.") from None
    return root


def _remedy(key: str) -> str:
    if key in _NEVER_IN_A_FILE:
        return _NEVER_IN_A_FILE[key]
    if close := difflib.get_close_matches(key[:100].lower(), values.KINDS, n=1):
        return f"Did you mean {close[0]}?"
    return f"The keys are {', '.join(values.KINDS)}."


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.tag == "tag:yaml.org,2002:null"


def _value(key: str, node: yaml.Node, source: str, folder: str) -> object:
    kind = values.KINDS[key]
    if kind.is_list:
        return values.parse(key, _texts(node, source), source)
    if kind.nullable and _is_null(node):
        return None
    if not isinstance(node, yaml.ScalarNode):
        raise UsageError(f"{source} must be one value, not a list or a mapping.")
    if node.style and not kind.is_text:
        raise UsageError(f"{source} is quoted or a block, which makes it text. Write it bare.")
    if key == "ca_bundle":  # Relative to the file, so that the working directory does not matter.
        with contextlib.suppress(ValueError):  # Not a path at all, as the next line will say.
            return values.parse(key, os.path.join(folder, os.path.expanduser(node.value)), source)
    return values.parse(key, node.value, source)


def _texts(node: yaml.Node, source: str) -> list[str]:
    if _is_null(node):
        return []
    if isinstance(node, yaml.SequenceNode) and all(
        isinstance(item, yaml.ScalarNode) for item in node.value
    ):
        return [item.value for item in node.value]
    raise UsageError(f'{source} must be a list of globs, such as ["api-*"].')
