// The conversation.

const ENDED = ["succeeded", "failed", "aborted"];
const JOBS = 20;
const chat = {
  // A job of the conversation that is shown, `latest`, or null for a new one.
  shown: "latest",
  conversation: null,
  jobs: [],
  limit: JOBS,
  // Until a load has ended, any job may turn out to be one of this conversation's.
  loading: false,
  // The text that each job's model is writing.
  writing: new Map(),
  // Of the request in the box, so that sending it again after a lost answer makes no second job.
  key: null,
};

const last = (job, ...types) => job.events.findLast((event) => types.includes(event.type));
const statusOf = (job) => last(job, "job_status")?.status ?? "queued";
const note = (text, tone = "quiet") => line({ text, tone: `note ${tone}` });

// Only bold and code are drawn. A link or a picture stays the text that it is.
function prose(text) {
  const pieces = text.split(/(\*\*[^*\n]+\*\*|`[^`\n]+`)/).map((piece, place) => {
    if (place % 2 === 0) return piece;
    return piece[0] === "`"
      ? make("code", {}, piece.slice(1, -1))
      : make("b", {}, piece.slice(2, -2));
  });
  return make("p", {}, ...pieces);
}

function question(job) {
  const wait =
    statusOf(job) === "waiting_human" && last(job, "job_status").answer && last(job, "job_waits");
  return wait && wait.kind !== "model" ? wait : null;
}

function* said(job) {
  for (const event of job.events) {
    const own = { job_created: event.goal, job_reply: event.text, job_steered: event.text }[
      event.type
    ];
    if (own) yield make("p", { className: "asked" }, own);
    if (event.type === "model_turn" && event.calls.length && event.text) yield prose(event.text);
    if (event.type === "job_waits" && event.kind !== "model") {
      yield prose([event.text, ...event.choices.map((each) => `- ${each}`)].join("\n"));
    }
  }
  const status = statusOf(job);
  const { answer, receipt } = last(job, "job_status") ?? {};
  if (ENDED.includes(status)) {
    yield status === "succeeded" ? prose(answer) : note(answer, "bad");
    const { flags = [], citations = [] } = last(job, "answer_checked") ?? {};
    for (const each of citations.filter((c) => !c.listed).slice(0, 5)) {
      yield note(`Source: ${each.kind} ${each.name}`);
    }
    for (const flag of flags) yield note(`⚑ ${flag.text}`, "heed");
    if (receipt) yield note(`Receipt: ${receipt}`);
  } else if (status !== "waiting_human") {
    yield make(
      "p",
      { id: `writing-${job.job}`, className: "quiet" },
      chat.writing.get(job.job) || "Working…",
    );
  } else if (!answer) {
    yield button("Review what it proposes", () => show("review"));
  } else if (!question(job)) {
    yield note(answer, "heed");
  }
}

const loadChat = calmly(async () => {
  const shown = chat.shown;
  chat.loading = true;
  const [found, earlier] = await Promise.all([
    shown ? api(`/conversations/${shown}?limit=${chat.limit}`) : { jobs: [], conversation: null },
    api("/conversations?limit=30"),
  ]).finally(() => (chat.loading = false));
  if (shown !== chat.shown) return;
  Object.assign(chat, {
    jobs: found.jobs,
    conversation: found.conversation,
    shown: found.conversation,
  });
  const rows = found.jobs.flatMap((job) => [...said(job)]);
  if (found.earlier && chat.limit < 100) {
    rows.unshift(button("Earlier", () => ((chat.limit += JOBS), loadChat()), "quiet"));
  }
  if (!rows.length) rows.push(empty("Nothing changes until you have seen it and said yes."));
  following($("talk"), () => $("talk").replaceChildren(...rows));
  const options = earlier.map((each) =>
    make("option", { value: each.conversation }, each.goal.slice(0, 80)),
  );
  $("earlier").replaceChildren(make("option", { value: "" }, "New conversation"), ...options);
  $("earlier").value = chat.conversation ?? "";
  $("stop").hidden = chat.jobs.every((job) => ENDED.includes(statusOf(job)));
  $("goal").placeholder = chat.jobs.some(question) ? "Your reply" : "Ask for something";
});

function open(conversation) {
  Object.assign(chat, { shown: conversation, conversation, jobs: [], limit: JOBS });
  $("talk").replaceChildren();
  return loadChat();
}

function hearInChat(event) {
  if (event.type === "text") {
    chat.writing.set(event.job, (chat.writing.get(event.job) ?? "") + event.text);
    const box = $(`writing-${event.job}`);
    if (box) following($("talk"), () => (box.textContent = inert(chat.writing.get(event.job))));
    return;
  }
  if (["model_turn", "job_status"].includes(event.type)) chat.writing.delete(event.job);
  const ours =
    chat.loading ||
    event.conversation === chat.conversation ||
    chat.jobs.some((job) => job.job === event.job);
  if ((ours && /^job_|model_turn/.test(event.type)) || event.type === "forgotten") loadChat();
}

async function send() {
  const text = $("goal").value.trim();
  const waiting = chat.jobs.find(question);
  if (!text) return;
  if (waiting) {
    await api(`/jobs/${waiting.job}/reply`, { text });
  } else {
    chat.key ??= crypto.randomUUID();
    const job = await api("/jobs", {
      goal: text,
      follows: chat.conversation,
      idempotency_key: chat.key,
    });
    chat.shown = chat.conversation = job.conversation;
  }
  if ($("goal").value.trim() === text) $("goal").value = "";
  chat.key = null;
  await loadChat();
  $("talk").scrollTop = $("talk").scrollHeight;
}

async function stop() {
  for (const job of chat.jobs.filter((each) => !ENDED.includes(statusOf(each)))) {
    await api(`/jobs/${job.job}/cancel`, {});
  }
}
