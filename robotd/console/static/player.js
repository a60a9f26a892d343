// Plays one recorded run. Its pictures are fetched in clips, one ahead.

import { get, getWithPictures } from "./api.js";
import { $, reporting, say } from "./dom.js";
import { turns } from "./plot.js";
import { View } from "./view.js";

const CLIP_FRAMES = 15;
const view = new View($("past-view"));
let run = null;
let playing = false;
let drawing = false;

export async function load(path) {
  pause();
  const mine = (run = { path, clips: new Map(), frames: [] });
  Object.assign(mine, await get(path));
  if (run !== mine) return;
  const { frames } = run;
  const share = (frame) => `${(100 * (frame.seq - frames[0].seq)) / frames.length}%`;
  const bands = turns(frames).map(([start, end]) => `var(--${start.driver}) ${share(start)} ${share(end)}`);
  $("seek").style.background = `linear-gradient(90deg, ${bands.join()})`;
  Object.assign($("seek"), { max: frames.length - 1, value: 0 });
  await draw();
}

export function pause() {
  playing = false;
  say($("play"), "Play");
}

async function play() {
  if (!run?.frames.length) return;
  const [seek, { frames }] = [$("seek"), run];
  if (seek.value === seek.max) seek.value = 0;
  const mine = (playing = {});
  say($("play"), "Pause");
  let [t, last] = [frames[seek.value].t, performance.now()];
  while (playing === mine && seek.value !== seek.max) {
    const now = await new Promise(requestAnimationFrame);
    [t, last] = [t + Math.min(Math.max(now - last, 0), 200) / 1000, now];
    const index = frames.findLastIndex((frame) => frame.t <= t);
    if (playing !== mine || index === seek.valueAsNumber) continue;
    seek.value = index;
    await draw();
  }
  if (playing === mine) pause();
}

// Whatever the slider says by the time the last picture is up.
async function draw() {
  if (drawing) return;
  drawing = true;
  try {
    for (let shown, index; run.frames.length && (shown !== run || index !== $("seek").valueAsNumber); ) {
      [shown, index] = [run, $("seek").valueAsNumber];
      await show(shown, index);
    }
  } finally {
    drawing = false;
  }
}

async function show(shown, index) {
  const { frames, clips } = shown;
  const [frame, number] = [frames[index], Math.floor(index / CLIP_FRAMES)];
  for (const kept of clips.keys()) if (Math.abs(kept - number) > 2) clips.delete(kept);
  const { views } = await clip(shown, number);
  if (playing && (number + 1) * CLIP_FRAMES < frames.length) clip(shown, number + 1).catch(() => {});
  await view.showPictures(views[index % CLIP_FRAMES] ?? [], frame, shown.table);
  view.showFrame(frame, shown.settings.watcher.stall_after_s);
  view.showPlots(frames, [frames[0].t, frames.at(-1).t], frame.t);
  say($("clock"), `${(frame.t - frames[0].t).toFixed(1)} s`);
}

function clip({ frames, clips, path }, number) {
  if (!clips.has(number)) {
    const first = number * CLIP_FRAMES;
    const [from, to] = [frames[first], frames[first + CLIP_FRAMES - 1] ?? frames.at(-1)].map(({ t }) => t - frames[0].t);
    const asked = getWithPictures(`${path}/pictures?from_s=${from - 0.001}&to_s=${to + 0.001}`, 30_000);
    asked.catch(() => clips.delete(number));
    clips.set(number, asked);
  }
  return clips.get(number);
}

$("play").onclick = reporting(() => (playing ? pause() : play()));
$("seek").oninput = reporting(() => {
  pause();
  return draw();
});
