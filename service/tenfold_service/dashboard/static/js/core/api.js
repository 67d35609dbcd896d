// Requests to the public API. An offline report answers them from the replies that it holds.

/** The data that the server embedded in the page. */
export const pageData = JSON.parse(document.getElementById("given").textContent);
/** In an offline report, the saved replies and when they were saved. Otherwise undefined. */
export const offline = pageData.saved;

const csrfToken = document.querySelector('meta[name="csrf-token"]')?.content;
const READ_TIMEOUT_MS = 60_000;
let serverAheadMs = 0;

/** The time by the server's clock, in milliseconds. The browser's own clock may be wrong. */
export const serverTime = () => (offline ? Date.parse(offline.at) : Date.now() + serverAheadMs);

/** A refusal by the server or, with status 0, no answer from it. */
export class ApiError extends Error {
  /** `problem` is the whole of the server's reply. */
  constructor(status, message, problem = {}) {
    super(message);
    this.status = status;
    this.problem = problem;
  }
}

/** A path with its query, leaving out what is null or empty. A list repeats its key. */
export function address(path, query = {}) {
  const pairs = Object.entries(query)
    .flatMap(([key, values]) => [values].flat().map((value) => [key, value]))
    .filter(([, value]) => (value ?? "") !== "");
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

export const studyPath = (name) => `/studies/${encodeURIComponent(name)}`;

export async function get(path, query) {
  if (offline) return offline.replies[address(path, query)];
  const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
  return (await request(address(path, query), { signal })).reply;
}

/** A write, which gives its `status` and `reply`. `body` is a file, or what JSON can hold. */
export function send(method, path, body, headers = {}) {
  return request(path, {
    method,
    body: body instanceof Blob ? body : JSON.stringify(body),
    headers: { "X-CSRF-Token": csrfToken, ...headers },
  });
}

async function request(path, options) {
  let response, text;
  try {
    response = await fetch(`/v1${path}`, { cache: "no-store", ...options });
    text = await response.text();
  } catch {
    throw new ApiError(0, "The server cannot be reached.");
  }
  serverAheadMs = Date.parse(response.headers.get("date")) - Date.now() || 0;
  if (response.ok) return { status: response.status, reply: text ? JSON.parse(text) : null };
  if (response.status === 401) {
    location.assign(address("/sign-in", { to: location.pathname + location.search }));
  }
  const isOurs = response.headers.get("content-type") === "application/problem+json";
  const problem = isOurs ? JSON.parse(text) : { detail: `The server answered ${response.status}.` };
  throw new ApiError(response.status, problem.detail, problem);
}

/** Whether the role may start studies and download models. */
export const isMember = ["member", "admin"].includes(pageData.me?.role);

/** Whether the reader may delete or share a study. A token for one study never may. */
export function owns(study) {
  const { me } = pageData;
  return isMember && !me.study && (me.role === "admin" || me.name === study.owner);
}

/** Whether the reader may run and change a study. */
export function mayChange(study) {
  const { me } = pageData;
  return owns(study) || (isMember && (me.study === study.name || study.editors.includes(me.name)));
}
