"""CTC loss against PyTorch and optax, and forced alignment against torchaudio.

The arguments choose among `loss`, `threads`, `align`, `wide`, `masks` and `long`; the default is all.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
# The command's arrays lie in ordinary pages, so those of the copy that it is compared with do too.
os.environ["NUMPY_MADVISE_HUGEPAGE"] = "0"

import numpy as np
import report
from safetensors.numpy import load_file, save_file

SHAPES = [
    (150, 32, 28, 40),
    (150, 32, 5000, 20),
    (800, 16, 32, 200),
    (400, 16, 1024, 80),
    (32, 256, 97, 10),
    (10000, 1, 32, 2500),
]
TINY = (24, 256, 11, 4)
WIDE = [(50, 32, 6625, 12), (375, 2, 32000, 60)]
ALIGNMENTS = [(1500, 32, 400), (10000, 32, 2500), (1500, 1000, 400), (375, 32000, 60), (1500, 32000, 400)]
# Letters without case, one for each class.
LETTERS = [chr(code) for code in (*range(0x4E00, 0x9FA0), *range(0x20000, 0x2A6D0))]
MASK = -1e9
FRAMES_PER_MINUTE = 3000
# The last commit that computed every state of the lattice.
BASELINE = "8c6fd3f"
ROUNDS = 3


@dataclass
class Batch:
    name: str
    logits: np.ndarray
    targets: np.ndarray
    input_lengths: np.ndarray
    target_lengths: np.ndarray

    def save(self, path: Path, dtype: type) -> Path:
        lengths = {"input_lengths": self.input_lengths, "target_lengths": self.target_lengths}
        save_file({"logits": self.logits.astype(dtype), "targets": self.targets, **lengths}, path)
        return path


def random_batch(frames: int, items: int, classes: int, labels: int) -> Batch:
    rng = np.random.default_rng(0)
    logits = rng.standard_normal((frames, items, classes), dtype=np.float32)
    targets = rng.integers(1, classes, (items, labels))
    name = f"{frames}, {items}, {classes}, {labels}"
    return Batch(name, logits, targets, np.full(items, frames), np.full(items, labels))


def read_clips(folder: Path, kind: str = "") -> tuple[list[np.ndarray], list[list[int]]]:
    """The logits and the labels of the clips whose names begin with `kind`."""
    vocabulary = json.loads((folder / "vocab.json").read_text())
    clips, texts = [], []
    for part in ("dev", "test"):
        for name, expected in json.loads((folder / part / "expected.json").read_text()).items():
            if name.startswith(kind):
                clips.append(np.load(folder / part / name))
                texts.append([vocabulary[letter] for letter in "|".join(word[0] for word in expected["words"])])
    return clips, texts


def speech_batch(folder: Path) -> Batch:
    """Every clip, clean and noisy, as one ragged batch."""
    clips, texts = read_clips(folder)
    logits = np.zeros((max(map(len, clips)), len(clips), clips[0].shape[1]), np.float32)
    targets = np.zeros((len(clips), max(map(len, texts))), np.int64)
    for item, (clip, text) in enumerate(zip(clips, texts, strict=True)):
        logits[: len(clip), item], targets[item, : len(text)] = clip, text
    lengths = np.array([len(clip) for clip in clips]), np.array([len(text) for text in texts])
    return Batch(f"speech, {len(clips)} ragged clips", logits, targets, *lengths)


def torch_loss(batch: Batch, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    import torch

    torch.set_num_threads(1)
    scores = torch.from_numpy(logits).requires_grad_()
    rest = map(torch.from_numpy, (batch.targets, batch.input_lengths, batch.target_lengths))
    losses = torch.nn.functional.ctc_loss(scores.log_softmax(2), *rest, reduction="none")
    losses.sum().backward()
    return losses.detach().numpy(), scores.grad.numpy()


def time_optax(batch: Batch, expected: float) -> float:
    import jax
    import optax

    def padding(lengths: np.ndarray, size: int) -> np.ndarray:
        return (np.arange(size) >= lengths[:, None]).astype(np.float32)

    arrays = (
        np.ascontiguousarray(batch.logits.transpose(1, 0, 2)),
        padding(batch.input_lengths, len(batch.logits)),
        batch.targets,
        padding(batch.target_lengths, batch.targets.shape[1]),
    )
    arguments = [jax.numpy.asarray(array) for array in arrays]
    step = jax.jit(jax.value_and_grad(lambda *arguments: optax.ctc_loss(*arguments).sum()))
    np.testing.assert_allclose(step(*arguments)[0], expected, rtol=1e-3)
    return report.fastest(lambda: jax.block_until_ready(step(*arguments)))


def time_ours(path: Path, threads: int = 1, repeat: int = 20, tag: int = 0) -> float:
    output = path.with_suffix(f".out{tag}")
    return float(report.tilekit("ctc-loss", path, "--out", output, "--threads", threads, "--repeat", repeat)["seconds"])


def compare_loss(batch: Batch, folder: Path) -> list[float]:
    """The seconds of ours in f32 and f16, of PyTorch and of optax."""
    paths = [batch.save(folder / f"{dtype.__name__}.safetensors", dtype) for dtype in (np.float32, np.float16)]
    rounds = []
    for _ in range(ROUNDS):
        peer = report.fastest(lambda: torch_loss(batch, batch.logits), budget=0.3, least_runs=1)
        rounds.append([*map(time_ours, paths), peer])
    losses, gradient = torch_loss(batch, batch.logits.astype(np.float64))
    ours = load_file(paths[0].with_suffix(".out0"))
    np.testing.assert_allclose(ours["loss"], losses, rtol=2e-6, atol=1e-6 + 2e-7 * len(batch.logits))
    np.testing.assert_allclose(ours["grad"], gradient, rtol=0, atol=2e-5)
    np.testing.assert_allclose(load_file(paths[1].with_suffix(".out0"))["loss"], losses, rtol=1e-2, atol=1e-2)
    return [*np.min(rounds, axis=0), time_optax(batch, losses.sum())]


def loss(folder: Path) -> None:
    batches = [random_batch(*shape) for shape in (*SHAPES, TINY)]
    if data := report.data_folder():
        batches.append(speech_batch(data / "speech"))
    times = [compare_loss(batch, folder) for batch in batches]
    rows = [
        [batch.name, 1e3 * ours, 1e3 * torch, 1e3 * optax, torch / ours, optax / ours, half / ours]
        for batch, (ours, half, torch, optax) in zip(batches, times, strict=True)
    ]
    header = ["T, B, C, L", "ours, ms", "PyTorch, ms", "optax, ms", "× PyTorch", "× optax", "f16 / f32"]
    report.table("CTC loss and gradient, one thread", header, rows)
    ratios = [torch / ours for ours, _, torch, _ in times[: len(SHAPES)]]
    summary = f"least {min(ratios):.1f}×, median {statistics.median(ratios):.1f}×"
    print(f"\nOver the {len(SHAPES)} shapes: {summary}, geometric mean {report.geometric_mean(ratios):.1f}× PyTorch")
    report.headline("CTC loss and gradient", "PyTorch", ratios)


def threads(folder: Path) -> None:
    """Two threads against what two independent processes gain, which is all that the machine offers."""
    rows = []
    for shape in SHAPES:
        batch = random_batch(*shape)
        path = batch.save(folder / "threads.safetensors", np.float32)
        repeat = max(10, int(0.4 / time_ours(path, repeat=3)))
        rounds = []
        for _ in range(ROUNDS):
            with ThreadPoolExecutor(2) as pool:
                together = max(pool.map(time_ours, [path] * 2, [1, 1], [repeat] * 2, [0, 1]))
            rounds.append([time_ours(path, 1, repeat), time_ours(path, 2, repeat), together])
        one, two, together = np.min(rounds, axis=0)
        gain, possible = one / two, min(2.0, 2 * one / together)
        rows.append([batch.name, 1e3 * one, 1e3 * two, gain, possible, gain / possible])
    header = ["T, B, C, L", "one thread, ms", "two, ms", "gain", "two processes' gain", "share"]
    report.table("CTC loss and gradient on two threads", header, rows)


def compare_alignment(frames: int, classes: int, labels: int, folder: Path) -> list[float]:
    """The seconds of ours, of ours unchecked, and of torchaudio."""
    import torch
    from torchaudio.functional import forced_align

    torch.set_num_threads(1)
    batch = random_batch(frames, 1, classes, labels)
    log_probs, targets = torch.from_numpy(batch.logits).transpose(0, 1).log_softmax(2), torch.from_numpy(batch.targets)
    np.save(folder / "scores.npy", log_probs[0].numpy())
    (folder / "vocab.json").write_text(json.dumps(LETTERS[:classes]))
    text = "".join(LETTERS[label] for label in batch.targets[0])
    checked = ("align", folder / "scores.npy", "--vocab", folder / "vocab.json", "--text", text, "--log-probs")
    commands = [checked, (*checked, "--unchecked")]
    # In f32, the peer misses the best path of the longer input by more than a nat.
    score = forced_align(log_probs.double(), targets)[1].sum().item()
    np.testing.assert_allclose([report.tilekit(*own)["score"] for own in commands], score, rtol=1e-5, atol=1e-3)
    rounds = []
    for _ in range(ROUNDS):
        ours = [report.tilekit(*own, "--repeat", 30)["seconds"] for own in commands]
        rounds.append([*ours, report.fastest(lambda: forced_align(log_probs, targets))])
    return list(np.min(rounds, axis=0))


def align(folder: Path) -> None:
    times = [compare_alignment(*shape, folder) for shape in ALIGNMENTS]
    rows = [
        [*shape, 1e3 * ours, 1e3 * unchecked, 1e3 * peer, peer / ours, peer / unchecked]
        for shape, (ours, unchecked, peer) in zip(ALIGNMENTS, times, strict=True)
    ]
    header = ["T", "C", "L", "ours, ms", "unchecked, ms", "torchaudio, ms", "× torchaudio", "Unchecked, × torchaudio"]
    report.table("Forced alignment, one thread", header, rows)
    report.headline("Forced alignment, unchecked", "torchaudio", [peer / unchecked for _, unchecked, peer in times])


def time_copy(values: np.ndarray) -> float:
    copy = np.ones_like(values)
    return report.fastest(lambda: np.copyto(copy, values))


def wide(folder: Path) -> None:
    """Any method must read the logits and write a gradient of their size."""
    rows = []
    for batch in (random_batch(*shape) for shape in WIDE):
        path = batch.save(folder / "wide.safetensors", np.float32)
        ours, copy = np.min([(time_ours(path), time_copy(batch.logits)) for _ in range(2 * ROUNDS)], axis=0)
        rows.append([batch.name, 1e3 * ours, 1e3 * copy, ours / copy])
    report.table("Many classes, one thread", ["T, B, C, L", "ours, ms", "a copy, ms", "ours / copy"], rows)


def masks(folder: Path) -> None:
    rows = []
    for batch in (random_batch(*shape) for shape in SHAPES):
        batch.targets[:, 1] = 1
        paths = [batch.save(folder / "plain.safetensors", np.float32)]
        batch.logits[:, :, 1] = MASK
        paths.append(batch.save(folder / "masked.safetensors", np.float32))
        plain, masked = np.min([[time_ours(path, repeat=5) for path in paths] for _ in range(ROUNDS)], axis=0)
        rows.append([batch.name, 1e3 * plain, 1e3 * masked, masked / plain])
    report.table("A masked class in every target", ["T, B, C, L", "plain, ms", "masked, ms", "masked / plain"], rows)


def build_baseline() -> Path:
    source = report.ROOT / "target" / f"baseline-{BASELINE}"
    if not source.exists():
        archive = subprocess.check_output(["git", "archive", BASELINE], cwd=report.ROOT)
        source.mkdir(parents=True)
        subprocess.run(["tar", "-x"], input=archive, cwd=source, check=True)
    build = ["cargo", "build", "--quiet", "--release", "--target-dir", "target", "-p", "tilekit-cli"]
    subprocess.run([*build, "--no-default-features", "--features", "ctc"], cwd=source, check=True)
    return source / "target" / "release" / "tilekit"


def long_commands(speech: Path, kind: str, minutes: int, folder: Path) -> dict[str, list[object]]:
    """Joins clips in shuffled order into one recording, and gives the command for each job."""
    (clips, texts), rng = read_clips(speech, kind), np.random.default_rng(0)
    vocabulary = json.loads((speech / "vocab.json").read_text())
    order: list[int] = []
    while sum(len(clips[clip]) for clip in order) < minutes * FRAMES_PER_MINUTE:
        order += list(rng.permutation(len(clips)))
    ends = np.cumsum([len(clips[clip]) for clip in order])
    order = order[: np.searchsorted(ends, minutes * FRAMES_PER_MINUTE) + 1]
    logits = np.concatenate([clips[clip] for clip in order]).astype(np.float32)
    # The baseline allows no separator at either end, so there is none to hear.
    spoken = np.flatnonzero(~np.isin(logits.argmax(1), (0, vocabulary["|"])))
    logits[: spoken[0], vocabulary["|"]] = logits[spoken[-1] + 1 :, vocabulary["|"]] = -100
    labels = [label for clip in order for label in (vocabulary["|"], *texts[clip])][1:]
    batch = Batch("", logits[:, None], np.array([labels]), np.array([len(logits)]), np.array([len(labels)]))
    tokens = {number: token for token, number in vocabulary.items()}
    scores, text = folder / "long.npy", folder / "long.txt"
    np.save(scores, logits)
    text.write_text("".join(tokens[label] for label in labels))
    return {
        "loss and gradient": ["ctc-loss", batch.save(folder / "long.safetensors", np.float32), "--out", folder / "out"],
        "alignment": ["align", scores, "--vocab", speech / "vocab.json", "--text-file", text],
    }


def long(folder: Path) -> None:
    if not (data := report.data_folder()):
        return
    baseline, rows = build_baseline(), []
    for kind, minutes in [("clean", 20), ("clean", 60), ("noisy", 20), ("noisy", 60)]:
        for job, command in long_commands(data / "speech", kind, minutes, folder).items():
            results, seconds = [], []
            for binary, repeat in [(report.BINARY, 3), (baseline, 1)]:
                output = report.tilekit(*command, "--threads", 1, "--repeat", repeat, binary=binary)
                seconds.append(output["seconds"])
                results.append({"score": output["score"]} if job == "alignment" else load_file(folder / "out"))
            for name, ours in results[0].items():
                np.testing.assert_allclose(ours, results[1][name], rtol=2e-6, atol=2e-5)
            rows.append([f"{minutes} minutes, {kind}", job, *seconds, seconds[1] / seconds[0]])
    report.table("Long recordings, one thread", ["Speech", "Job", "ours, s", "every state, s", "Speed-up"], rows)


def on_one_core(folder: Path) -> None:
    """XLA has no setting that keeps all of its work on one thread."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    loss(folder)
    os.sched_setaffinity(0, cores)


def main() -> None:
    parts = {"loss": on_one_core, "threads": threads, "align": align, "wide": wide, "masks": masks, "long": long}
    with tempfile.TemporaryDirectory() as folder:
        for name in sys.argv[1:] or parts:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
