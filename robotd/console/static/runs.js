// Past sessions and their runs.

import { get, post } from "./api.js";
import { $, make, reporting, spaced } from "./dom.js";
import { load } from "./player.js";
import { markButtons } from "./session.js";

let briefs = [];
let chosen = null;

const percent = ([low, high]) => `${Math.round(100 * low)}–${Math.round(100 * high)} %`;
const outcomeOf = (run) => make("span", { className: `outcome ${run.outcome}` }, spaced(run.outcome) + (run.marks.length ? "*" : ""));

export async function showSessions() {
  briefs = await get("sessions");
  const before = $("sessions").value;
  $("sessions").replaceChildren(...briefs.map(({ session }) => new Option(session, session, false, session === before)));
  for (const id of ["player", "sessions", "page", "sheet"]) $(id).hidden = !briefs.length;
  if (briefs.length) await showSession();
  else $("summary").replaceChildren(make("p", { className: "quiet" }, "No run has been recorded yet."));
}

async function showSession() {
  const session = $("sessions").value;
  const report = await get(`sessions/${session}`);
  if (session !== $("sessions").value) return;
  $("page").href = `/reports/${session}.html`;
  $("sheet").href = `/reports/${session}.csv`;
  const rates = report.policies.map((each) => {
    const rescued = each.rescues_tried ? `, rescued ${each.rescued}/${each.rescues_tried}` : "";
    const detail = make("span", { className: "quiet" }, ` (${percent(each.success_interval)})${rescued}`);
    return make("p", {}, make("b", {}, `${each.policy} ${each.successes}/${each.runs}`), detail);
  });
  const verdict = report.blind ? "The policies' names are hidden until the session ends." : report.comparison?.verdict;
  $("summary").replaceChildren(...rates, make("p", { className: "quiet" }, verdict ?? ""));
  const rows = report.runs.map((run) => {
    const onclick = reporting(() => showRun(session, run));
    return make("button", { onclick, value: run.run }, make("span", { className: "quiet" }, run.run), make("span", {}, run.policy), outcomeOf(run));
  });
  $("run-list").replaceChildren(...rows);
  const again = report.runs.find((run) => chosen === `${session}/${run.run}`);
  if (report.runs.length) await showRun(session, again ?? report.runs[0]);
}

async function showRun(session, run) {
  for (const row of $("run-list").children) row.ariaCurrent = row.value == run.run ? "true" : null;
  const facts = [
    `${run.seconds.toFixed(1)} s of driving`,
    run.finished_by && `finished by the ${run.finished_by}`,
    run.original && `judged ${spaced(run.original.outcome)}`,
    run.marks.at(-1)?.note,
    run.reason,
  ];
  const title = make("span", {}, `Run ${run.run}, ${run.policy}: `, outcomeOf(run));
  $("playing").replaceChildren(title, make("small", {}, facts.filter(Boolean).join(" · ")));
  const helped = run.outcome !== "success" && (run.tries || run.corrected);
  const more = helped ? [run.finished_by ? "unrescued" : "rescued"] : [];
  const buttons = markButtons(briefs.find((each) => each.session === session).stages, more, async (verdict) => {
    await post("mark", { verdict, run: run.run, session, note: $("note").value });
    $("note").value = "";
    await showSession();
  });
  $("run-marks").replaceChildren(...buttons);
  if (chosen !== (chosen = `${session}/${run.run}`)) await load(`sessions/${chosen}`);
}

$("sessions").onchange = reporting(showSession);
