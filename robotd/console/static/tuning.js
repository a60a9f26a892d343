// The sliders. Their bounds are the daemon's own.

import { post } from "./api.js";
import { $, make, reporting, say } from "./dom.js";

const SLIDERS = {
  "grip.squeeze": ["Squeeze", 0.1, (value) => value.toFixed(1)],
  "grip.aim": ["Aim toward the cap", 0.01, (value) => `${Math.round(100 * value)} %`],
  "grip.close_speed": ["Closing speed", 1, (value) => `${value} /s`],
  "grip.lift_height_m": ["Lift height", 0.005, (value) => `${(100 * value).toFixed(1)} cm`],
  "watcher.stall_after_s": ["Stall after", 0.5, (value) => `${value} s`],
  "watcher.band": ["Stall band", 0.5, (value) => `${value}°`],
};
const STATUS_LAG_MS = 600;
const sliders = new Map();
let saved, current;

const valueOf = (settings, key) => key.split(".").reduce((node, part) => node[part], settings);
const unsaved = () => Object.keys(SLIDERS).filter((key) => current && valueOf(current, key) !== valueOf(saved, key));

export function buildTuning(workspace) {
  saved = workspace.saved;
  for (const [key, [label, step, format]] of Object.entries(SLIDERS)) {
    const [section, name] = key.split(".");
    const model = workspace.schema.properties[section].$ref.split("/").at(-1);
    const { minimum: min, maximum: max } = workspace.schema.$defs[model].properties[name];
    const input = make("input", { type: "range", min, max, step, name: key });
    const slider = { input, output: make("output"), format, busyUntil: 0 };
    input.oninput = () => {
      slider.busyUntil = Infinity;
      say(slider.output, format(input.valueAsNumber));
    };
    input.onpointerup = input.onpointercancel = () => (slider.busyUntil = performance.now() + STATUS_LAG_MS);
    input.onchange = reporting(() => {
      input.onpointerup();
      return post("set", { values: { [key]: input.valueAsNumber } });
    });
    sliders.set(key, slider);
    $("sliders").append(make("label", {}, make("span", { className: "quiet" }, label), slider.output, input));
  }
  $("save").onclick = reporting(async () => {
    saved = await post("set", { values: Object.fromEntries(unsaved().map((key) => [key, valueOf(current, key)])), save: true });
  });
}

export function showTuning(settings) {
  current = settings;
  for (const [key, { input, output, format, busyUntil }] of sliders) {
    input.disabled = !settings;
    if (performance.now() < busyUntil) continue;
    input.value = valueOf(settings ?? saved, key);
    say(output, format(valueOf(settings ?? saved, key)));
  }
  $("save").disabled = !saved || !unsaved().length;
}
