// Runs the module on the demo's clip, against a plain recursion in f64: node check.mjs MODULE.wasm

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const TRANSCRIPT = "HE|WAS|NOT|AN|ILL|DISPOSED|YOUNG|MAN";
const CLASSES = 32;

const asset = (name) => readFileSync(new URL(`../../cli/assets/${name}`, import.meta.url));
const ids = JSON.parse(asset("vocab.json"));
const npy = asset("austen-0880.npy");
const logits = new Float32Array(new Uint8Array(npy.subarray(10 + npy.readUInt16LE(8))).buffer);
const frames = logits.length / CLASSES;
const tilekit = (await WebAssembly.instantiate(readFileSync(process.argv[2]))).instance.exports;

function lend(values) {
  const address = tilekit.allocate(values.length);
  new values.constructor(tilekit.memory.buffer, address, values.length).set(values);
  return address;
}

function referenceLoss(scores, labels) {
  const states = [0, ...labels.flatMap((label) => [label, 0])];
  let alpha = states.map((_, state) => (state === 0 ? 1 : 0));
  for (let frame = 0; frame < frames; frame++) {
    const odds = scores.slice(frame * CLASSES, (frame + 1) * CLASSES).map(Math.exp);
    const sum = odds.reduce((a, b) => a + b);
    alpha = states.map((label, state) => {
      const skip = state > 1 && label !== states[state - 2] ? alpha[state - 2] : 0;
      return ((alpha[state] + (alpha[state - 1] ?? 0) + skip) * odds[label]) / sum;
    });
  }
  return -Math.log(alpha.at(-1) + alpha.at(-2));
}

for (const text of [TRANSCRIPT, TRANSCRIPT.replace("ILL", "OLD")]) {
  const labels = [...text].map((letter) => ids[letter]);
  const address = lend(logits);
  const loss = tilekit.ctc_loss(address, frames, CLASSES, lend(Uint32Array.from(labels)), labels.length);
  const expected = referenceLoss([...logits], labels);
  assert(Math.abs(loss - expected) < 1e-6 + 2e-7 * frames + 2e-6 * expected, `${loss} ${expected}`);

  const gradient = new Float32Array(tilekit.memory.buffer, address, logits.length);
  const steep = [...gradient.keys()].filter((at) => at % 97 === 0 || Math.abs(gradient[at]) > 0.01);
  for (const at of steep) {
    const nudged = (step) => referenceLoss([...logits].with(at, logits[at] + step), labels);
    assert(Math.abs(gradient[at] - (nudged(1e-4) - nudged(-1e-4)) / 2e-4) < 2e-5, `gradient ${at}`);
  }
  console.log(`loss ${loss.toFixed(5)} and ${steep.length} elements of its gradient are right`);
}

const tokens = tilekit.allocate(frames);
const count = tilekit.decode(lend(logits), frames, CLASSES, 100, tokens);
const letters = Object.fromEntries(Object.entries(ids).map(([letter, id]) => [id, letter]));
const text = Array.from(new Uint32Array(tilekit.memory.buffer, tokens, count), (id) => letters[id]).join("");
assert.equal(text.replace(/\|+$/, ""), TRANSCRIPT);
console.log(`decoded ${text}`);

// Here a usize has 32 bits. Products that would wrap must be refused.
assert(tilekit.scratch_bytes(1000, 8, 32, 100) > 0);
assert.equal(tilekit.scratch_bytes(2 ** 25, 2 ** 24, 2 ** 22, 2 ** 25), -1);
assert.equal(tilekit.scratch_bytes(2 ** 32 - 1, 1, 32, 1), -1);
assert(Number.isNaN(tilekit.ctc_loss(lend(logits), frames, CLASSES, lend(Uint32Array.of(CLASSES)), 1)));
