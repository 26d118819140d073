// The live trace, the line to the daemon, and the page's own controls.

const MOST_TRACED = 500;
let paused = false;

function trace(event) {
  const row =
    event.type === "job_created"
      ? make("h2", {}, event.goal.slice(0, 200))
      : event.line && line(event.line);
  if (!row) return;
  following($("trace"), () => {
    $("trace").querySelector(".empty")?.remove();
    $("trace").append(row);
    while ($("trace").children.length > MOST_TRACED) $("trace").firstChild.remove();
  });
}

async function loadStatus() {
  const status = await api("/status");
  const { model } = status;
  const words = model
    ? `${model.model.split("/").pop()} · ${model.remote ? "remote" : "local"}`
    : "no model";
  paused = status.paused;
  Object.assign($("state"), {
    textContent: paused ? "Paused" : inert(words),
    className: paused ? "bad" : "",
  });
  Object.assign($("pause"), { textContent: paused ? "Resume" : "Pause", hidden: false });
}

function hear(event) {
  trace(event);
  hearInChat(event);
  if (/^change_|^job_status|^forgotten/.test(event.type)) {
    loadReview();
    loadHistory();
  }
  if (["paused", "resumed"].includes(event.type)) attempt(loadStatus);
}

// An EventSource cannot send the token, so the stream is read by hand.
async function follow() {
  const past = await api("/trace?drawn=true");
  $("trace").replaceChildren(empty("Each step shows here as it happens."));
  past.events.forEach(trace);
  const response = await request(`/events?drawn=true&after=${past.seq}`);
  await Promise.all([loadStatus(), loadChat(), loadReview(), loadHistory()]);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let piece; !(piece = await reader.read()).done;) {
    const frames = (rest + piece.value).split("\n\n");
    rest = frames.pop();
    frames.forEach((frame) => hear(JSON.parse(frame.slice("data: ".length))));
  }
}

takeToken();
onhashchange = () => {
  takeToken();
  location.reload();
};
wide.onchange = () => show(document.body.dataset.view);
show("chat");
for (const tab of document.querySelectorAll("nav button"))
  tab.onclick = () => show(tab.dataset.view);
$("pause").onclick = () => attempt(() => api(paused ? "/resume" : "/pause", {}));
$("new").onclick = () => open(null);
$("earlier").onchange = () => open($("earlier").value || null);
$("stop").onclick = () => attempt(stop);
$("goal").oninput = () => (chat.key = null);
$("goal").onkeydown = (key) => {
  // On a touch screen, Enter is the only way to a new line.
  if (
    key.key === "Enter" &&
    !key.shiftKey &&
    !key.isComposing &&
    matchMedia("(hover: hover)").matches
  ) {
    key.preventDefault();
    $("ask").requestSubmit();
  }
};
$("ask").onsubmit = (event) => {
  event.preventDefault();
  attempt(send);
};

while (true) {
  await follow().catch(() => {});
  Object.assign($("state"), { textContent: "Not connected. Trying again…", className: "bad" });
  await new Promise((done) => setTimeout(done, 2000));
}
