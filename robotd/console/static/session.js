// The running session, and the form for a new one.

import { post } from "./api.js";
import { $, make, reporting, say } from "./dom.js";

const form = $("start");
let offered = "";

// `stages` are those of another task; the last is success.
export function markButtons(stages, more, mark) {
  const verdicts = stages.length ? ["none", ...stages] : ["success", "failure"];
  return [...verdicts, ...more, "void"].map((verdict) => make("button", { onclick: reporting(() => mark(verdict)) }, verdict));
}

export function buildSession(workspace) {
  const boxes = workspace.policies.map((value) => make("input", { type: "checkbox", name: "policies", value }));
  $("policies").append(...boxes.map((box) => make("label", {}, box, box.value)));
  form.twin.checked = !workspace.has_arm;
  form.onsubmit = reporting(async (event) => {
    event.preventDefault();
    const data = new FormData(form);
    if (!data.has("policies")) throw new Error("Choose a policy, or several to compare them blind.");
    await post("start", {
      policies: data.getAll("policies"),
      runs: form.runs.valueAsNumber,
      session: form.session.value.trim() || null,
      stages: form.stages.value,
      rescue: form.rescue.checked && !form.stages.value.trim(),
      stop_early: form.stop_early.checked,
      twin: form.twin.checked,
    });
  });
}

export function showSession(status, starter) {
  const session = status?.session?.active ? status.session : null;
  $("session").hidden = !session;
  $("new").hidden = Boolean(session);
  $("begin").disabled = starter.busy;
  say($("begin"), form.twin.checked || status?.twin ? "Start on the twin" : "Start: the arm will move");
  say($("said"), starter.busy || starter.failed ? starter.said : (status?.session?.error ?? ""));
  $("said").classList.toggle("failed", starter.failed);
  if (!session) return;

  say($("session-name"), session.name);
  say($("session-count"), `${session.counted} of ${session.planned} runs`);
  Object.assign($("session-progress"), { max: session.planned, value: session.counted });
  const [first, run] = session.runs;
  const who = session.blind ? "Blind until the end." : session.policy ? `Policy: ${session.policy}.` : "";
  say($("session-text"), `${who} ${run >= first ? `Mark run ${run}:` : ""}`.trim());
  if (offered !== (offered = `${session.name}/${run}`)) {
    const mark = (verdict) => post("mark", { verdict, run, session: session.name });
    $("session-marks").replaceChildren(...(run >= first ? markButtons(session.graded ? session.stages : [], [], mark) : []));
  }
}
