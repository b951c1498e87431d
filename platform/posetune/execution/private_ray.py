"""Starts a Ray on this machine that listens on loopback only and contacts nobody.

This is the one module that relies on what Ray does not document. A test traces a whole run's
connections to keep it honest.
"""

import atexit
import gc
import os
import secrets
import signal
import sys
import tempfile
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
_LONGEST_FOLDER_BYTES = 32
_LONGEST_EXIT_S = 20
_WITHOUT_A_DASHBOARD = {"enable_metrics_collection": False, "task_events_report_interval_ms": 0}
_IDLE_CALLBACKS = ("Datasets", "PlacementGroupCleaner", "ControllerMetrics", "WorkerMetrics")


def start_private_ray(worker_environment: dict[str, str], **options: Any) -> None:
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Ray would otherwise keep its token in the scratch home below.
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray
    from ray._private import auto_init_hook, ray_constants

    # Ray reads the first variable as it is imported, which the caller may have done already.
    ray_constants.ENABLE_RAY_CLUSTER = False
    # After a shutdown, a thread's last call into Ray would start a new one, with Ray's defaults.
    auto_init_hook.enable_auto_connect = False
    for_workers = worker_environment | {
        "HOME": str(Path.home()),
        "GLOO_SOCKET_IFNAME": _LOOPBACK,
        "NCCL_SOCKET_IFNAME": _LOOPBACK,
    }

    def set_up_worker() -> None:
        # Looking for garbage among the libraries' objects is a quarter of the time they load in.
        gc.set_threshold(50_000)
        # Ray's own destructors can deadlock as a worker exits, and nothing would then end it.
        atexit.register(signal.alarm, _LONGEST_EXIT_S)

    runtime = {"env_vars": for_workers, "worker_process_setup_hook": set_up_worker}
    options["_system_config"] = _WITHOUT_A_DASHBOARD
    with patch.dict(os.environ, HOME=_scratch_home().name, RAY_TMPDIR=_folder_for_sockets()):
        ray.init("local", include_dashboard=False, runtime_env=runtime, **options)


def without_idle_helpers(trainer: Any) -> None:
    """Spares a Train run two processes that each take seconds to start, and then poll.

    One serves Ray Data, which no stage uses. The other works through the dashboard, which is off.
    """
    if make := getattr(trainer, "_create_default_callbacks", None):
        trainer._create_default_callbacks = lambda: [
            each for each in make() if not type(each).__name__.startswith(_IDLE_CALLBACKS)
        ]


def _folder_for_sockets() -> str:
    """A socket's path can have 107 bytes, and a scheduler's TMPDIR often leaves too few of them."""
    chosen = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    return chosen if len(os.fsencode(chosen)) <= _LONGEST_FOLDER_BYTES else _short_folder().name


@cache
def _short_folder() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)
    except OSError as error:
        raise OSError(
            f"Set RAY_TMPDIR to a folder whose path has at most {_LONGEST_FOLDER_BYTES} bytes. "
            f"TMPDIR is too long for Ray's sockets, and /tmp cannot be used: {error}"
        ) from None


@cache
def _scratch_home() -> tempfile.TemporaryDirectory[str]:
    """A home with the file that stops Ray asking cloud metadata addresses where it is.

    Ray asks even with usage statistics and the dashboard off, and may read the file after
    `ray.init` has returned, so the folder lasts as long as this process.
    """
    home = tempfile.TemporaryDirectory(prefix="posetune-ray-")
    Path(home.name, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return home
