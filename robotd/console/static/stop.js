// Stop is a script of its own, so that it works whatever else fails to load.

import { post } from "./api.js";
import { $, reporting } from "./dom.js";

const stop = reporting(() => post("order", { op: "stop" }));
$("stop").onpointerdown = stop; // on the press, not the release
$("stop").onclick = (event) => event.detail || stop();
addEventListener("keydown", (event) => event.key === "Escape" && stop());
