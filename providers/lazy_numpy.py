"""numpy, imported on first use, since that would be a fifth of a start and few first hooks need it.

So a module must not touch `np` while it is being imported: write `NDArray[dtypes.float32]`.
"""

from typing import TYPE_CHECKING, Any

__all__ = ["ArrayLike", "NDArray", "dtypes", "np"]

if TYPE_CHECKING:
    import numpy as dtypes
    import numpy as np
    from numpy.typing import ArrayLike, NDArray
else:

    class NDArray:
        """Stands in for numpy's in annotations."""

        def __class_getitem__(cls, _: object) -> type:
            return cls

    class _LazyNumpy:
        # Not importlib's LazyLoader, which before Python 3.12 is unsafe among threads.
        def __getattr__(self, name: str) -> Any:
            import numpy

            setattr(self, name, value := getattr(numpy, name))  # so later uses come straight
            return value

    class _Dtypes:
        def __getattr__(self, name: str) -> str:
            return name  # which numpy takes for the type

    ArrayLike, dtypes, np = Any, _Dtypes(), _LazyNumpy()
