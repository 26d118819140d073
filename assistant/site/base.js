// The scripts are served as one module, in the order that port.py gives. Outside text only ever
// becomes a text node, and the page's policy forbids every way of making markup from a string.

const $ = (id) => document.getElementById(id);

// As on the terminal, marks that hide or reorder text are spelt out.
const ACTIVE =
  /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;
const inert = (text) =>
  String(text).replace(ACTIVE, (mark) => `\\u${mark.codePointAt(0).toString(16).padStart(4, "0")}`);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean).map((c) => (c instanceof Node ? c : inert(c))));
  return element;
}

const line = ({ text, tone }) => make("p", { className: tone }, text);
const empty = (text) => make("p", { className: "empty" }, text);

function button(label, act, className = "") {
  const made = make("button", { type: "button", className }, label);
  made.onclick = () => attempt(act);
  return made;
}

let toastTimer;
function toast(text) {
  Object.assign($("toast"), { textContent: inert(text), hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 3000 + text.length * 40);
}

async function attempt(act) {
  try {
    await act();
  } catch (error) {
    toast(error.message);
  }
}

// Gives true if it was answered with `verb`.
function ask(title, content, verb, ready = () => {}) {
  const dialog = make("dialog", {});
  const yes = verb && make("button", { className: "main", value: "yes" }, verb);
  const no = button(verb ? "Back" : "Close", () => dialog.close());
  const actions = make("div", { className: "actions" }, no, yes);
  dialog.append(make("form", { method: "dialog" }, make("h2", {}, title), ...content, actions));
  document.body.append(dialog);
  dialog.showModal();
  ready(yes);
  return new Promise((done) => {
    dialog.onclose = () => {
      dialog.remove();
      done(dialog.returnValue === "yes");
    };
  });
}

async function askFor(title, about, type = "text") {
  const box = make("input", { type, autocomplete: "off" });
  return (await ask(title, [make("label", {}, about, box)], "OK")) ? box.value : null;
}

// The token is kept for this tab alone, as another program may have this port later.
function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) sessionStorage.token = given;
  history.replaceState(null, "", "/");
}

let signingIn;
function signIn() {
  signingIn ??= askFor("Sign in", "The token that `equerry web start` prints", "password").then(
    (token) => {
      signingIn = null;
      if (!token) throw new Error("This page needs its token.");
      sessionStorage.token = token.trim().replace(/[^\w-]/g, "");
    },
  );
  return signingIn;
}

async function request(path, body, headers = {}) {
  if (!sessionStorage.token) await signIn();
  const token = sessionStorage.token;
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    body: body && JSON.stringify(body),
    headers: { ...headers, Authorization: `Bearer ${token}` },
  }).catch(() => {
    throw new Error("Equerry cannot be reached. Run `equerry web start`.");
  });
  if (response.ok) return response;
  const { message } = (await response.json()).error;
  if (response.status !== 401) throw new Error(message);
  if (response.headers.has("www-authenticate")) {
    if (sessionStorage.token === token) delete sessionStorage.token;
    return request(path, body, headers);
  }
  const passphrase = await askFor("Approval passphrase", message, "password");
  if (passphrase === null) throw new Error("Nothing was done.");
  return request(path, body, { "Equerry-Passphrase": encodeURIComponent(passphrase) });
}

const api = async (path, body) => (await request(path, body)).json();

// A burst of calls costs one more run, and runs never overlap.
function calmly(load) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    running = true;
    while (again) {
      again = false;
      await attempt(load);
      if (again) await new Promise((done) => setTimeout(done, 100));
    }
    running = false;
  };
}

// The view follows the end, unless it is being read further up.
function following(box, change) {
  const atEnd = box.scrollHeight - box.scrollTop - box.clientHeight < 60;
  change();
  if (atEnd) box.scrollTop = box.scrollHeight;
}

const wide = matchMedia("(min-width: 60rem)");
function show(view) {
  if (view === "chat" && wide.matches) view = "trace";
  document.body.dataset.view = view;
  for (const tab of document.querySelectorAll("nav button")) {
    tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
  }
  if (view === "trace") $("trace").scrollTop = $("trace").scrollHeight;
  if (view === "history") loadHistory();
}
