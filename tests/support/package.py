"""All modules of the package."""

import functools
import importlib
import pkgutil

import iris_batch


@functools.cache
def import_every_module():
    names = [found.name for found in pkgutil.walk_packages(iris_batch.__path__, "iris_batch.")]
    return [importlib.import_module(name) for name in names if not name.endswith(".__main__")]
