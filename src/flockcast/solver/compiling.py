"""Two kinds of kernel that compile sooner than the general one."""

from functools import partial

from flockcast.runtime.jit import kernel

# It makes no array, so it needs no code to count references.
in_place = partial(kernel, _nrt=False)
# Nor can Python call it: only another kernel may.
inner = partial(in_place, no_cpython_wrapper=True)
