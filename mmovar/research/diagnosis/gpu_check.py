"""Run the commands that exercise a GPU, and gather what they print into one report.

Each is a process of its own, since a faulty kernel leaves CUDA unusable for the rest of one.
"""

import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import NamedTuple

_LINES_OF_ERRORS = 40
# A model that is blind to the order of frames can't pass 50%, and SimVA reaches about 99%.
_LEARNT = 75
_SMALL = (
    'num_frames=2 image_size=32 model.clip.weights=random model.clip.architecture.embed_dim=32 '
    'model.clip.architecture.vision_cfg.image_size=32 model.clip.architecture.vision_cfg.width=64 '
    'model.clip.architecture.vision_cfg.patch_size=4 model.clip.architecture.text_cfg.width=32'
)

# It takes what a command printed and the folder that it ran in, and says what that shows.
Reading = Callable[[str, Path], tuple[str, bool]]


class Stage(NamedTuple):
    """``share`` is its part of the time. What it leaves goes to the next."""

    title: str
    command: str
    share: float
    reading: Reading = lambda printed, folder: (printed, True)


class Outcome(NamedTuple):
    stage: Stage
    verdict: str
    seconds: float
    text: str

    @property
    def passed(self) -> bool:
        return self.verdict == 'ok'


def stages(full_size: bool) -> list[Stage]:
    """At small size the encoders are narrow, the clips short, and the demo has one epoch."""
    demo = 'demo --methods clip simva --work-dir demo'
    memory = 'benchmark simva/k400_zs --passes training --repeats 1 --json'
    speed = 'benchmark vifi_clip simva'
    if full_size:
        speed += ' --cfg-options num_frames=16'
    else:
        demo += ' --cfg-options train_cfg.max_epochs=1'
        memory += f' --classes 8 --cfg-options {_SMALL}'
        speed += f' --classes 8 --repeats 1 --cfg-options {_SMALL}'
    return [
        Stage('Kernels, inference, and a step of each method', 'doctor --all-methods', 0.3),
        Stage('Memory in training', memory, 0.15, _read_memory),
        Stage('Speed', speed, 0.2),
        Stage('The demo', demo, 0.35, _read_demo) if full_size else Stage('The demo', demo, 0.35),
    ]


def run_stages(chosen: Sequence[Stage], seconds: float) -> Iterator[Outcome]:
    """Yield each stage's outcome. One that fails or overruns doesn't stop the others."""
    deadline = time.monotonic()
    with TemporaryDirectory() as folder:
        for stage in chosen:
            start, deadline = time.monotonic(), deadline + stage.share * seconds
            status, printed, errors = _run(stage.command.split(), Path(folder), deadline - start)
            if status == 0:
                printed, passed = stage.reading(printed, Path(folder))
                verdict = 'ok' if passed else 'FAILED'
            else:
                verdict = 'OUT OF TIME' if status is None else f'FAILED with status {status}'
            text = '\n'.join([printed.rstrip(), *errors.splitlines()[-_LINES_OF_ERRORS:]])
            yield Outcome(stage, verdict, time.monotonic() - start, text.strip('\n'))


def report(heading: str, outcomes: Sequence[Outcome]) -> str:
    """Return Markdown, without the name of the user's home folder."""
    lines = ['# mmovar gpu-check', '', heading, '', '| Check | Result | Seconds |', '|---|---|---|']
    lines += [f'| {o.stage.title} | {o.verdict} | {o.seconds:.0f} |' for o in outcomes]
    for outcome in outcomes:
        shown = f'$ mmovar {outcome.stage.command}\n{outcome.text}'
        lines += ['', f'## {outcome.stage.title}', '']
        lines += [f'    {line}'.rstrip() for line in shown.splitlines()]
    return '\n'.join(lines).replace(f'{Path.home()}/', '~/') + '\n'


def _run(arguments: Sequence[str], folder: Path, seconds: float) -> tuple[int | None, str, str]:
    """Return the exit status, which is None after a time-out, the output and the errors."""
    environment = os.environ | dict(HF_HUB_OFFLINE='1', COLUMNS='100', PYTHONUNBUFFERED='1')
    with TemporaryFile('w+', errors='replace') as out, TemporaryFile('w+', errors='replace') as err:
        process = subprocess.Popen(
            [sys.executable, '-m', 'mmovar', *arguments],
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=err,
            start_new_session=True,
        )
        try:
            status = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # Its workers too.
            process.wait()
        out.seek(0)
        err.seek(0)
        return status, out.read(), err.read()


def _read_memory(printed: str, folder: Path) -> tuple[str, bool]:
    figures = json.loads(printed)
    device = f'{figures["setup"]["device"]}, {figures["setup"]["memory_bytes"] / 2**30:.0f} GiB'
    if not (measured := figures['results'][0]['measured']):
        return f"{device}: the recipe's batch doesn't fit.", False
    return (
        f'{device}: a batch of {measured["batch_size"]} in {measured["precision"]} peaks at '
        f'{max(measured["peak_bytes"].values()) / 2**30:.2f} GiB, and runs at '
        f'{measured["clips_per_second"]:.1f} clips a second.'
    ), True


def _read_demo(printed: str, folder: Path) -> tuple[str, bool]:
    if json.loads((folder / 'demo/results.json').read_text())['simva']['base'] < _LEARNT:
        return f'{printed}SimVA should score at least {_LEARNT}% on the base classes.', False
    return printed, True
