"""Every use of a dependency's private names. If one goes, only what needs it may fail."""

from functools import cache

from gbranknet.errors import SettingError


@cache
def lightgbm_spellings() -> dict[str, str]:
    """From every spelling of a LightGBM parameter to its main one. No public call lists them."""
    try:
        from lightgbm.basic import _ConfigAliases

        aliases = _ConfigAliases._get_all_param_aliases()
    except (ImportError, AttributeError):
        raise SettingError(
            "this LightGBM does not list its parameters, so none can be set; LightGBM 4.7 does"
        ) from None
    return {name: main for main, names in aliases.items() for name in names}


@cache
def numba_helper_options() -> dict[str, bool]:
    """Those that numba has of its undocumented options for a function that only kernels call.

    Such a helper needs no entry points and, as it allocates nothing, no reference counting. Without
    these it works all the same, but SVMlight is read four times as slowly.
    """
    try:
        from numba.core.cpu import CPUTargetOptions
    except ImportError:
        return {}
    wanted = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return {name: value for name, value in wanted.items() if hasattr(CPUTargetOptions, name)}
