// The console's server.

const UNREACHABLE = "The console does not answer. If the arm moves, cut its power.";

async function request(path, options, withinMs) {
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(withinMs) }).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  throw new Error(isJson ? (await response.json()).error : await response.text());
}

export const get = async (path) => (await request(`/api/${path}`, {}, 120_000)).json();

export async function post(path, data) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(data) };
  return (await request(`/api/${path}`, options, 6000)).json();
}

// The JSON, with `views`: for each frame a list of [camera, JPEG].
export async function getWithPictures(path, withinMs) {
  const bytes = await (await request(`/api/${path}`, {}, withinMs)).arrayBuffer();
  let at = 4 + new DataView(bytes).getUint32(0);
  const data = JSON.parse(new TextDecoder().decode(new Uint8Array(bytes, 4, at - 4)));
  const next = (size) => new Uint8Array(bytes, (at += size) - size, size);
  return { ...data, views: data.sizes.map((view) => view.map(([camera, size]) => [camera, next(size)])) };
}
