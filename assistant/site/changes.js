// The review of what waits, and the history with undo.

// For this long after the list has moved, a tap that was meant for something else does nothing.
const SETTLE_MILLISECONDS = 600;
const PAGE = 50;
const TONES = { done: "good", failed: "bad", partial: "bad", stale: "bad", unknown: "bad" };

function drawing(change) {
  const stakes = change.stakes.map(line);
  stakes.slice(0, change.warnings.length).forEach((each) => each.classList.add("warning"));
  return [
    make("div", { className: "preview", tabIndex: 0 }, ...change.lines.map(line)),
    make("div", { className: "stakes" }, ...stakes),
  ];
}

// Enables `yes` once any warning has been ticked off. Gives the box for that.
function guard(yes, change) {
  const tick = make("input", { type: "checkbox" });
  yes.disabled = change.warnings.length > 0;
  tick.onchange = () => (yes.disabled = !tick.checked);
  return yes.disabled && make("label", { className: "tick" }, tick, "I have read the warning");
}

async function approve(change) {
  if (change.hold_seconds) toast(`It goes in ${change.hold_seconds} s. History can take it back.`);
  toast((await api(`/changes/${change.change}/approve`, {})).outcome);
}

async function reject(change) {
  const reason = await askFor("Reject", "A reason, if you want the model to have one");
  if (reason !== null) await api(`/changes/${change.change}/reject`, { reason });
}

const editable = (change) =>
  Object.entries(change.arguments ?? {}).filter(([, value]) => typeof value === "string");

async function edit(change) {
  const boxes = editable(change).map(([name, value]) =>
    make("textarea", { name, value, rows: Math.min(10, 1 + value.split("\n").length) }),
  );
  // A box changes line ends, which must not count as an edit.
  const before = boxes.map((box) => box.value);
  const fields = boxes.map((box) => make("label", {}, box.name, box));
  while (await ask("Edit", fields, "Preview")) {
    const edited = boxes.filter((box, place) => box.value !== before[place]);
    try {
      const given = Object.fromEntries(edited.map((box) => [box.name, box.value]));
      return await api(`/changes/${change.change}/edit`, { arguments: given });
    } catch (error) {
      fields[boxes.length] = line({ text: error.message, tone: "bad" });
    }
  }
}

function card(change) {
  const yes = button("Approve", () => approve(change), "main");
  const actions = make(
    "div",
    { className: "actions" },
    button("Reject", () => reject(change)),
    editable(change).length > 0 && button("Edit", () => edit(change)),
    yes,
  );
  const parts = [make("h2", {}, change.summary), ...drawing(change), guard(yes, change), actions];
  return make("article", { className: "card", id: change.change }, ...parts);
}

let settleTimer;
const loadReview = calmly(async () => {
  const waiting = (await api("/approvals?drawn=true")).filter((each) => !each.more_to_come);
  const box = $("review");
  const cards = waiting.map((each) => $(each.change) ?? card(each));
  const before = [...box.querySelectorAll(".card")];
  Object.assign($("count"), { textContent: waiting.length, hidden: !waiting.length });
  document.title = `${waiting.length ? `(${waiting.length}) ` : ""}Equerry`;
  if (
    box.children.length &&
    cards.length === before.length &&
    cards.every((c, n) => c === before[n])
  ) {
    return;
  }
  box.replaceChildren(...(cards.length ? cards : [empty("Nothing waits for you.")]));
  box.inert = true;
  clearTimeout(settleTimer);
  settleTimer = setTimeout(() => (box.inert = false), SETTLE_MILLISECONDS);
  const isNew = cards.some((each) => !before.includes(each));
  if (wide.matches && isNew && document.body.dataset.view === "trace") show("review");
});

async function undo(change) {
  if (change.status === "approved") {
    return toast((await api(`/changes/${change.change}/cancel`, {})).outcome);
  }
  const back = await api(`/changes/${change.change}/undo?drawn=true`);
  const parts = drawing(back);
  const guarded = (yes) => parts[1].append(guard(yes, back) || "");
  if (await ask(back.summary, parts, "Undo", guarded)) {
    toast((await api(`/changes/${change.change}/undo`, {})).outcome);
  }
}

async function look(brief) {
  const change = await api(`/changes/${brief.change}?drawn=true`);
  const outcome = line({ text: change.outcome, tone: TONES[change.status] ?? "quiet" });
  await ask(change.summary, [outcome, drawing(change)[0]]);
}

function entry(change) {
  const when = new Date(change.created).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const status = change.status === "approved" ? "held" : change.status;
  const opens = button(change.summary, () => look(change), "quiet");
  opens.append(make("small", { className: TONES[status] ?? "quiet" }, `${status} · ${when}`));
  const back =
    change.can_undo && button(status === "held" ? "Take back" : "Undo", () => undo(change));
  return make("div", { className: "entry" }, opens, back);
}

let historyLength = PAGE;
const loadHistory = calmly(async () => {
  if (document.body.dataset.view !== "history") return;
  const changes = await api(`/history?limit=${historyLength + 1}`);
  const rows = changes.slice(0, historyLength).map(entry);
  if (changes.length > historyLength) {
    rows.push(button("Older", () => ((historyLength += PAGE), loadHistory()), "quiet"));
  }
  $("history").replaceChildren(...(rows.length ? rows : [empty("Nothing has been changed yet.")]));
});
