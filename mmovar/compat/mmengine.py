"""MMEngine finds the configs of ``_base_ = ['mmaction::…']`` with the late ``pkg_resources``."""

from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from mmovar.compat.import_hooks import after_import
from mmovar.compat.record import record


def install() -> None:
    after_import('mmengine.config.config', _repair_configs)


def _repair_configs(module: ModuleType) -> None:
    _find_packages_with_importlib(module)
    import_module('mmovar.config.stock_tools').install(module.Config)


def _find_packages_with_importlib(module: ModuleType) -> None:
    if find_spec('pkg_resources') is None:
        vars(module).update(is_installed=_is_installed, get_installed_path=_installed_path)
        record('mmengine', 'packages found without pkg_resources')


def _is_installed(package: str) -> bool:
    return find_spec(_module_name(package)) is not None


def _installed_path(package: str) -> str:
    spec = find_spec(_module_name(package))
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f'{package} is not installed.')
    return str(Path(spec.origin).parent)


def _module_name(package: str) -> str:
    from mmengine.config.utils import MODULE2PACKAGE

    modules = {distribution: module for module, distribution in MODULE2PACKAGE.items()}
    return modules.get(package, package)
