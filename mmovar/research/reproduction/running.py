"""Run a table's jobs, or list them as a shell script."""

import shlex
import signal
import subprocess
from collections.abc import Callable, Sequence

from filelock import FileLock

from mmovar.catalog import is_prepared
from mmovar.errors import InputError, MmovarError
from mmovar.research.reproduction.jobs import Job

_STDERR = 2


def run_jobs(jobs: Sequence[Job], say: Callable[[str], None]) -> None:
    """Run what is unfinished, in order. Nothing starts unless all the data is there."""
    if missing := _preparations(jobs):
        raise InputError('\n  '.join(['Data is missing. Get the videos, then run:', *missing]))
    for warning in _warnings(jobs):
        say(warning)
    for number, job in enumerate(jobs, 1):
        place = f'[{number}/{len(jobs)}]'
        if job.is_finished():
            say(f'{place} Finished before: {job.folder}')
            continue
        say(f'{place} {shlex.join(job.command())}')
        try:
            job.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            cause = f"{job.folder} can't be made: {error.strerror}"
            raise InputError(f'{cause}. Choose another --work-dir.') from error
        # Tables share runs, so another process may be at this one.
        with FileLock(job.folder / '.lock'):
            if not job.is_finished():
                _run(job)


def as_script(jobs: Sequence[Job]) -> str:
    """Return the commands that are still to run, and those that prepare their missing data."""
    missing = _preparations(jobs)
    lines = ['# Missing data. Get the videos, then:', *missing] if missing else []
    lines += map(_comment, _warnings(jobs))
    for job in jobs:
        command = shlex.join(job.command())
        lines += ['', _comment(f'{job.tool.capitalize()} {job.config_file}')]
        lines.append(_comment(f'Finished: {command}') if job.is_finished() else command)
    return '\n'.join(lines).strip() or '# These rows are quoted, so there is nothing to run.'


def execute(command: Sequence[str]) -> int:
    """Run a command with its output on stderr, which leaves stdout to the table."""
    with subprocess.Popen(command, stdout=_STDERR) as process:
        # A training that is asked to stop needs time to save.
        previous = signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        try:
            return process.wait()
        except KeyboardInterrupt:  # The terminal sent it to the command as well.
            process.wait()
            raise
        finally:
            signal.signal(signal.SIGTERM, previous)


def _run(job: Job) -> None:
    job.record(finished=False)
    if status := execute(job.command()):
        raise MmovarError(
            f'mmovar {job.tool} ended with status {status} in {job.folder}; its messages are '
            'above. Once that is mended, this command goes on from there.'
        )
    job.record(finished=True)


def _preparations(jobs: Sequence[Job]) -> list[str]:
    needed = dict.fromkeys(data for job in jobs if not job.is_finished() for data in job.data)
    roots = dict.fromkeys(
        (data.benchmark, data.root) for data in needed if not is_prepared(*data[:3])
    )
    return [shlex.join(['mmovar', 'prepare', name, '--root', root]) for name, root in roots]


def _warnings(jobs: Sequence[Job]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(Job.warning, jobs))))


def _comment(text: str) -> str:
    return '# ' + text.replace('\n', '\n# ')
