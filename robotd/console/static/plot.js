// Lines over time, above a strip in the colour of whoever drove.

const style = getComputedStyle(document.documentElement);
const colour = (name) => style.getPropertyValue(`--${name}`);
const [LEFT, BOTTOM, TOP] = [32, 24, 6];

export function plot(canvas, frames, series, [fromT, toT], cursorT) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  if (!frames.length || !width) return;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui";

  const values = series.flatMap(({ value }) => frames.map(value));
  const [least, most] = [values.reduce((a, b) => Math.min(a, b), 0), values.reduce((a, b) => Math.max(a, b), 10)];
  const step = [5, 10, 20, 50, 100].find((each) => (most - least) / each <= 5) ?? 200;
  const [low, high] = [Math.floor(least / step) * step, Math.ceil(most / step) * step];
  const x = (t) => LEFT + ((width - LEFT) * (t - fromT)) / (toT - fromT || 1);
  const y = (value) => TOP + ((height - BOTTOM - TOP) * (high - value)) / (high - low);

  pen.textAlign = "right";
  for (let value = low; value <= high; value += step) {
    pen.fillStyle = colour("line");
    pen.fillRect(LEFT, y(value), width, 1);
    pen.fillStyle = colour("quiet");
    pen.fillText(value, LEFT - 6, y(value) + 4);
  }
  const seconds = Math.round(toT - fromT);
  pen.fillText(cursorT === undefined ? "now" : `${seconds} s`, width, height - 1);
  pen.textAlign = "left";
  pen.fillText(cursorT === undefined ? `−${seconds} s` : "0", LEFT, height - 1);

  for (const [start, end] of turns(frames)) {
    pen.fillStyle = colour(start.driver);
    pen.fillRect(x(start.t), height - BOTTOM + 5, x(end.t) - x(start.t), 4);
  }
  pen.lineWidth = 1.5;
  pen.lineJoin = "round";
  for (const { value, tone } of series) {
    pen.strokeStyle = tone;
    pen.beginPath();
    for (const frame of frames) pen.lineTo(x(frame.t), y(value(frame)));
    pen.stroke();
  }
  if (cursorT !== undefined) {
    pen.fillStyle = colour("text");
    pen.fillRect(x(cursorT) - 0.5, 0, 1, height - BOTTOM + 9);
  }
}

// The first frame of each driver's turn, and the frame at which it ends.
export function turns(frames) {
  const starts = frames.filter((frame, index) => frame.driver !== frames[index - 1]?.driver);
  return starts.map((start, index) => [start, starts[index + 1] ?? frames.at(-1)]);
}
