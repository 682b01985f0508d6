"""Locks and processes: the same few functions for each family of operating systems."""

import sys

if sys.platform == "win32":
    from . import windows as _system
else:
    from . import unix as _system

take_lock = _system.take_lock
is_locked = _system.is_locked
inherited_lock = _system.inherited_lock
spawn_with_lock = _system.spawn_with_lock
end_process = _system.end_process
boot_id = _system.boot_id
