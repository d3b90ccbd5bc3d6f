"""Drop-ins for nvdiffrast and DRTK. They need PyTorch."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

__all__ = ["install"]

_DRTK_MODULES = (
    "edge_grad_estimator filter2d grid_scatter interpolate mipmap_grid_sample msi rasterize render "
    "screen_space_uv_derivative transform"
)


def install() -> None:
    """Makes `import nvdiffrast.torch` and `import drtk` give the drop-ins, with their submodules.

    Call it before anything imports those. It holds even where the real libraries are installed.
    """
    from mipgrad.compat import drtk, nvdiffrast

    package = _register("nvdiffrast", None)
    vars(package).update(__version__="0.4.0", torch=_register("nvdiffrast.torch", nvdiffrast))
    vars(package.torch)["ops"] = _register("nvdiffrast.torch.ops", nvdiffrast)

    vars(_register("drtk", drtk)).update(__version__="0.1.0")
    for name in _DRTK_MODULES.split():
        _register(f"drtk.{name}", drtk)
    for name in ("utils", "utils.geometry", "utils.indexing", "utils.projection"):
        _register(f"drtk.{name}", drtk.utils)


def _register(name: str, source: ModuleType | None) -> ModuleType:
    """A package of that name with the source's public names, which programs may then patch."""
    module = ModuleType(name)
    module.__spec__, module.__path__ = ModuleSpec(name, None, is_package=True), []
    if source is not None:
        names = {*source.__all__, "__all__", "__doc__", "__getattr__"} & set(vars(source))
        vars(module).update({key: vars(source)[key] for key in names})
    sys.modules[name] = module
    return module
