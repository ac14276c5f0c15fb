"""The `relab` command. Heavy imports wait until the arguments say what is needed."""

import argparse
import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from relab_engine.errors import InputError, Stopped, interruptible, printable

DONE, FAULT, BAD_INPUT, INTERRUPTED = 0, 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(arguments)
    for name in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(name) == signal.SIG_DFL:  # nohup's choice stands
            signal.signal(name, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a locale without ± must not fail a finished run
    # Processes are the parallelism, and idle BLAS threads would only take their cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        with interruptible():
            _dispatch(options)
    except InputError as error:
        return _fail(str(error), BAD_INPUT)
    except Stopped as error:
        return _fail(str(error), FAULT)
    except MemoryError:
        return _fail("Out of memory. Finished work is kept: ask for more, and run again.", FAULT)
    except KeyboardInterrupt:
        return _fail("Interrupted. Finished work is kept: the same command resumes.", INTERRUPTED)
    except BrokenPipeError:  # such as `relab --check spec.toml | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return DONE


def _dispatch(options: argparse.Namespace) -> None:
    from relab_tui import demo

    path = demo.demo_spec() if options.demo else options.path
    output = options.output or (demo.DEMO_OUTPUT if options.demo else None)
    if not options.mode:
        from relab_tui.app import open_app

        return open_app(path, output, options.workers, options.demo)
    from relab_tui import commands

    if options.mode == "batch":
        commands.batch(path, output, options.workers, options.local)
    elif options.mode == "check":
        commands.check(path, options.workers, options.local)
    elif options.mode == "convert":
        commands.convert(path, options.workers)
    elif options.mode == "report":
        commands.report(path, options.output, options.workers)
    else:
        commands.simulate(path, options.subjects, options.nodes, options.seed)


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="relab",
        description="How well does brain connectivity predict, and do the weights replicate? "
        "Without a mode, opens the app on a spec, a run folder or a data folder.",
        epilog="Exit codes: 0 done, 2 bad input, 1 other fault, 130 interrupted.",
        allow_abbrev=False,
    )
    parser.add_argument("path", nargs="?", type=Path, metavar="PATH", help="a spec or a folder")
    parser.add_argument("--demo", action="store_true", help="use the bundled synthetic cohort")
    modes = parser.add_argument_group("modes").add_mutually_exclusive_group()
    for mode, text in {
        "batch": "run the spec PATH headless; run again, it resumes",
        "check": "validate the spec PATH, and estimate time and memory",
        "report": "rebuild the report of the run PATH, and export its figures and edge table",
        "simulate": "write a synthetic cohort and a spec into the new folder PATH",
        "convert": argparse.SUPPRESS,  # the app's way to fill the cache
    }.items():
        modes.add_argument(f"--{mode}", dest="mode", action="store_const", const=mode, help=text)
    parser.add_argument("--workers", type=_from(1), metavar="N", help="default: the usable cores")
    parser.add_argument("--output", type=Path, metavar="DIR", help="the run or export folder")
    parser.add_argument("--local", action="store_true", help="run here in spite of [slurm]")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version")
    cohort = parser.add_argument_group("for --simulate")
    cohort.add_argument("--subjects", type=_from(20), default=800, metavar="N", help="default: 800")
    cohort.add_argument("--nodes", type=_from(3), default=56, metavar="N", help="default: 56")
    cohort.add_argument("--seed", type=_from(0), default=1, metavar="N", help="default: 1")

    options = parser.parse_args(arguments)
    if options.demo and (options.path or options.mode in ("report", "simulate")):
        parser.error("--demo takes no PATH, and goes only with --batch or --check")
    if options.mode and not (options.path or options.demo):
        parser.error(f"--{options.mode} needs a PATH")
    simulating = ("subjects", "nodes", "seed")
    if options.mode != "simulate" and any(
        getattr(options, n) != parser.get_default(n) for n in simulating
    ):
        parser.error(
            "--subjects, --nodes and --seed are for --simulate; a study's seed is in its spec"
        )
    return options


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib.metadata import version

        print(f"relab {version('relab-tui')}")
        parser.exit()


def _from(lowest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < lowest:
            raise argparse.ArgumentTypeError(
                f"should be a whole number from {lowest}, not {text!r}"
            )
        return int(text)

    return whole_number


def _fail(message: str, code: int) -> int:
    with suppress(OSError):  # the terminal may be gone
        print(f"relab: {printable(message)}", file=sys.stderr)
    return code
