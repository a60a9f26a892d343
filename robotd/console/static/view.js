// One moment of the arm, live or recorded: who drives, the cameras and the plots.

import { $, make, say } from "./dom.js";
import { plot } from "./plot.js";

export const JOINTS = ["pan", "lift", "elbow", "wrist", "roll", "gripper"];
const TONES = ["#6cb2ff", "#ffb454", "#5fd8ae", "#e58fd0", "#c9d1dc"];
const JOINT_LINES = TONES.map((tone, joint) => ({ name: JOINTS[joint], tone, value: (frame) => frame.state[joint] }));
const GRIP_LINES = [
  { name: "load %", tone: TONES[3], value: (frame) => Math.abs(100 * frame.load[5]) },
  { name: "command", tone: TONES[1], value: (frame) => frame.action[5] },
  { name: "position", tone: TONES[0], value: (frame) => frame.state[5] },
];
const WHO = { policy: "Policy", expert: "Expert", human: "Human", system: "System" };
const DOING = {
  idle: "holds still", loading: "loads the policies", reset: "resets", looking: "looks for the tube",
  arranging: "lays the tube out", operator: "waits for you", grading: "waits for your grade",
  policy: "is driving", rescue: "is driving", human: "is driving", cooling: "rests to cool down",
  errand: "moves", parking: "parks", off: "has ended", stopped: "holds: stopped", fault: "holds: fault",
};

export class View {
  #root;
  #canvases = new Map();

  constructor(root) {
    this.#root = root;
    root.append($("view").content.cloneNode(true));
    for (const [name, lines] of [["joint", JOINT_LINES], ["grip", GRIP_LINES]]) {
      this.#part(`${name}-legend`).append(...lines.map((line) => make("span", { style: `--tone:${line.tone}` }, line.name)));
    }
  }

  #part(name) {
    return this.#root.querySelector(`.${name}`);
  }

  showNothing(who, why) {
    this.#root.classList.add("stale");
    this.#showDriver("system", who, why);
    this.#part("stall").hidden = true;
  }

  showFrame(frame, stallAfterS) {
    this.#root.classList.remove("stale");
    const waiting = frame.flags.includes("waiting") && (frame.driver === "human" ? "waits for the leader" : "is thinking");
    const doing = [waiting || (DOING[frame.phase] ?? frame.phase), frame.flags.includes("holding") && "gripping"];
    this.#showDriver(frame.driver, WHO[frame.driver], doing.filter(Boolean).join(" · "));
    const leftS = Math.max(0, stallAfterS - frame.still_s);
    this.#part("stall").hidden = frame.driver !== "policy";
    say(this.#part("left"), `${leftS.toFixed(1)} s`);
    const bar = this.#part("meter").firstChild;
    bar.style.width = `${(100 * leftS) / stallAfterS}%`;
    bar.className = leftS < stallAfterS / 2 ? "hot" : "policy";
  }

  #showDriver(tone, who, doing) {
    this.#part("driver").className = `driver ${tone}`;
    say(this.#part("who"), who);
    say(this.#part("doing"), doing);
  }

  showPlots(frames, span, cursorT) {
    plot(this.#part("joints"), frames, JOINT_LINES, span, cursorT);
    plot(this.#part("grip"), frames, GRIP_LINES, span, cursorT);
  }

  async showPictures(view, frame, table) {
    const decoded = await Promise.all(view.map(([, jpeg]) => createImageBitmap(new Blob([jpeg])).catch(() => null)));
    if (view.map(([camera]) => camera).join() !== [...this.#canvases.keys()].join()) {
      this.#canvases = new Map(view.map(([camera]) => [camera, make("canvas", { ariaLabel: `Camera ${camera}` })]));
      const figures = [...this.#canvases].map(([camera, canvas]) => make("figure", {}, canvas, make("figcaption", {}, camera)));
      this.#part("cameras").replaceChildren(...figures);
    }
    view.forEach(([camera], index) => {
      const [canvas, picture, ageS] = [this.#canvases.get(camera), decoded[index], frame.cameras[camera]];
      say(canvas.nextSibling, ageS > 0.5 ? `${camera} · ${ageS.toFixed(0)} s old` : camera);
      if (!picture) return;
      if (canvas.width !== picture.width || canvas.height !== picture.height) {
        [canvas.width, canvas.height] = [picture.width, picture.height];
      }
      const pen = canvas.getContext("2d", { alpha: false });
      pen.drawImage(picture, 0, 0);
      picture.close();
      if (camera === table?.camera && frame.tube && !frame.flags.includes("holding")) drawTube(pen, frame, table);
    });
  }
}

// Its outline, pointed at the cap, and a cross where the expert would grasp.
function drawTube(pen, { tube: [x, y, degrees], aim }, table) {
  const toPixels = (point) => {
    const [u, v, w] = table.to_pixels.map((row) => row[0] * point[0] + row[1] * point[1] + row[2]);
    return [u / w, v / w];
  };
  const [cos, sin] = [Math.cos, Math.sin].map((f) => f((degrees * Math.PI) / 180));
  const [long, wide] = [table.tube_length_m / 2 + 0.004, table.tube_width_m * 0.9];
  const corners = [[-long, wide], [long, wide], [long + 0.012, 0], [long, -wide], [-long, -wide]];
  const outline = new Path2D();
  for (const [along, left] of corners) outline.lineTo(...toPixels([x + along * cos - left * sin, y + along * sin + left * cos]));
  outline.closePath();
  const [cross, unit] = [new Path2D(), pen.canvas.width / 640];
  if (aim) {
    const [u, v] = toPixels(aim);
    cross.arc(u, v, 7 * unit, 0, 2 * Math.PI);
    for (const [du, dv] of [[1, 0], [-1, 0], [0, 1], [0, -1]]) {
      cross.moveTo(u + 4 * unit * du, v + 4 * unit * dv);
      cross.lineTo(u + 14 * unit * du, v + 14 * unit * dv);
    }
  }
  pen.lineJoin = "round";
  for (const [path, tone] of [[outline, "#2fd39b"], [cross, "#ffd84d"]]) {
    for (const [stroke, width] of [["#000a", 4.5], [tone, 2]]) {
      [pen.strokeStyle, pen.lineWidth] = [stroke, width * unit];
      pen.stroke(path);
    }
  }
}
