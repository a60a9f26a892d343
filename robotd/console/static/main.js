import { $, reporting } from "./dom.js";
import { buildLive, follow } from "./live.js";
import { pause } from "./player.js";
import { showSessions } from "./runs.js";

const showTab = reporting(async () => {
  const past = location.hash === "#runs";
  [$("live").hidden, $("runs").hidden] = [past, !past];
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = (link.hash === "#runs") === past ? "page" : null;
  scrollTo(0, 0);
  await (past ? showSessions() : pause());
});
addEventListener("hashchange", showTab);
showTab();
await reporting(buildLive)();
follow();
