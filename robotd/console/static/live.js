// The daemon as it is now.

import { get, getWithPictures, post } from "./api.js";
import { $, make, reporting, say } from "./dom.js";
import { buildSession, showSession } from "./session.js";
import { buildTuning, showTuning } from "./tuning.js";
import { JOINTS, View } from "./view.js";

const WINDOW_S = 10;
const [COOL_C, WARM_C, HOT_C, CUT_C] = [20, 50, 60, 70];
const view = new View($("live-view"));
const gauges = JOINTS.map((name) => ({ name, text: make("b"), bar: make("i") }));
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let frames = [];
let status = null;

const order = (op) => reporting(() => post("order", { op }));

export async function buildLive() {
  for (const op of ["resume", "cancel", "home", "park"]) $(op).onclick = order(op);
  $("takeover").onclick = () => order(status?.phase === "human" ? "handback" : "takeover")();
  for (const { name, text, bar } of gauges) {
    const meter = make("span", { className: "meter" }, bar);
    $("temperatures").append(make("div", {}, make("span", { className: "quiet" }, name), text, meter));
  }
  const workspace = await get("workspace");
  document.title = `${workspace.name} · robotd`;
  buildTuning(workspace);
  buildSession(workspace);
}

// Each request waits for the last to be drawn, so a slow phone gets fewer pictures, not older ones.
export async function follow() {
  for (let count = 0; ; ) {
    const watching = !document.hidden && !$("live").hidden;
    try {
      const news = await getWithPictures(`live?after=${count}&pictures=${watching}`, 3000);
      count = news.count;
      showStatus(news.status, news.problem);
      showSession(news.status, news.starter);
      await showFrames(news, watching);
    } catch (error) {
      showStatus(null, error.message);
      await pause(500);
    }
    await pause(watching ? 0 : 250);
  }
}

async function showFrames(news, watching) {
  const frame = news.frames.at(-1);
  if (!frame) return;
  frames = [...frames, ...news.frames].filter(({ t }) => t <= frame.t && t > frame.t - WINDOW_S);
  if (!status || !watching) return;
  view.showFrame(frame, status.settings.watcher.stall_after_s);
  view.showPlots(frames, [frame.t - WINDOW_S, frame.t]);
  if (news.views.length) await view.showPictures(news.views[0], frame, status.table);
}

function showStatus(now, problem) {
  status = now;
  if (!now) view.showNothing(problem ? "No connection" : "No daemon", problem ? "" : "Start a session here, or robotd run in a terminal.");
  const passing = now?.phase === "fault" && !now.needs_resume ? " Keep clear: if this passes, the arm goes on by itself." : "";
  const telling = now?.needs_resume || ["fault", "grading", "cooling", "human"].includes(now?.phase);
  say($("banner"), problem || (telling ? now.message + passing : ""));
  $("banner").hidden = !$("banner").textContent;
  $("resume").hidden = !now?.needs_resume;
  say($("link"), now ? `${now.twin ? "Twin" : "Real arm"} · torque ${now.torque ? "on" : "off"}` : "");
  say($("loop"), now ? `${now.loop.rate_hz.toFixed(1)} Hz, ${now.loop.flagged.late ?? 0} late` : "");
  $("home").disabled = $("park").disabled = now?.phase !== "idle";
  $("takeover").hidden = !now?.leader;
  say($("takeover"), now?.phase === "human" ? "Give back" : "Take over");
  say($("leader"), now?.leader ? now.leader.problem || leaderGap(now.leader.gap) : "");
  gauges.forEach(({ text, bar }, joint) => {
    const celsius = now?.temperature_c[joint];
    say(text, now ? `${celsius} °C` : "–");
    bar.style.width = `${now ? (100 * (celsius - COOL_C)) / (CUT_C - COOL_C) : 0}%`;
    bar.className = celsius >= HOT_C ? "hot" : celsius >= WARM_C ? "warm" : "";
  });
  showTuning(now?.settings);
}

function leaderGap(gap) {
  const far = gap.flatMap((off, joint) => (Math.abs(off) > 10 ? [`${JOINTS[joint]} ${off.toFixed(0)}`] : []));
  return far.length ? `The leader is off by: ${far.join(", ")}.` : "The leader matches the arm.";
}
