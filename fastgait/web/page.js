const token = new URLSearchParams(location.search).get("token");
const byId = (id) => document.getElementById(id);
const NOTICE_MS = 6000;
const DIRECTIONS = { toward: "toward the camera", across: "across the view", away: "away from the camera" };

let review = { groups: [], crowded_out: 0, limits: null };
let people = [];
let status = { cameras: [], reading: [], problems: [] };
const uploads = []; // the files that are being sent or read
const ownProblems = new Set();
const closedProblems = new Set();
const consented = new Set(); // asked once for each person, while the page is open

// Elements. Children that are strings become text, so no name is ever parsed.

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

function button(text, action, properties = {}) {
  const node = element("button", { type: "button", ...properties }, text);
  node.onclick = () => whileBusy(node, action).catch(complain);
  return node;
}

// Not `disabled`, which would take the keyboard's focus away.
async function whileBusy(node, action) {
  if (node.ariaDisabled === "true") return;
  node.ariaDisabled = "true";
  try {
    await action();
  } finally {
    node.ariaDisabled = null;
  }
}

// Show these items in `parent`, and make only those whose key is new, so that focus and pictures stay.
function reconcile(parent, items, keyOf, make) {
  const old = new Map([...parent.children].map((node) => [node.key, node]));
  const nodes = items.map((item) => {
    const key = JSON.stringify(keyOf(item));
    return old.get(key) ?? Object.assign(make(item), { key });
  });
  const kept = new Set(nodes);
  for (const node of [...parent.children]) if (!kept.has(node)) node.remove();
  nodes.forEach((node, place) => {
    if (parent.children[place] !== node) parent.insertBefore(node, parent.children[place] ?? null);
  });
  return nodes;
}

const counted = (count, one, many) => `${count.toLocaleString()} ${count === 1 ? one : many}`;
const countedPasses = (count) => counted(count, "pass", "passes");
const ids = (passes) => passes.map((pass) => pass.id);
// Rounded down, so that it never claims certainty.
const percent = (share) => `${Math.min(Math.floor(1000 * share), 999) / 10}%`;

function when(pass) {
  if (pass.time) return new Date(pass.time).toLocaleTimeString();
  const seconds = Math.floor(pass.seconds[0]);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

let noticeTimer;
function tell(text) {
  byId("notice").textContent = text;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => (byId("notice").textContent = ""), NOTICE_MS);
}

function complain(error) {
  ownProblems.add(error.message);
  closedProblems.delete(error.message);
  showStatus();
  byId("problems").scrollIntoView({ block: "nearest" });
}

// The server

async function call(path, body) {
  const options = { headers: { Authorization: `Bearer ${token}` } };
  if (body) Object.assign(options, { method: "POST", body: body instanceof File ? body : JSON.stringify(body) });
  const response = await fetch(`/api/${path}`, options).catch(() => {
    throw new Error("The server did not answer.");
  });
  const answer = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw Object.assign(new Error(answer.error), { mayForce: response.status === 409 });
  return answer;
}

let loading = false;
let stale = false;
async function load() {
  stale = true;
  if (loading) return;
  loading = true;
  try {
    while (stale) {
      stale = false;
      [review, { people }] = await Promise.all([call("passes"), call("people").catch(() => ({ people }))]);
      show();
    }
  } catch (error) {
    if (byId("offline").hidden) complain(error);
  } finally {
    loading = false;
  }
}

function listen() {
  const events = new EventSource(`/api/events?token=${encodeURIComponent(token)}`);
  events.onopen = () => (byId("offline").hidden = true);
  events.onerror = () => {
    byId("offline").hidden = false;
    status = { cameras: [], reading: [], problems: [] };
    showStatus();
  };
  events.addEventListener("change", load);
  events.addEventListener("status", (event) => {
    status = JSON.parse(event.data);
    showStatus();
  });
  events.addEventListener("pass", (event) => {
    const pass = JSON.parse(event.data);
    const who = pass.match ? `${pass.match} (${percent(pass.confidence)})` : "someone unknown";
    if (pass.time) byId("latest").textContent = `Latest: ${who}, ${pass.clip}, ${when(pass)}`;
  });
}

async function upload(files) {
  location.hash = "passes";
  uploads.push(...files);
  for (const file of files) {
    showStatus();
    try {
      const limit = review.limits?.upload_bytes ?? Infinity;
      if (file.size > limit) {
        throw new Error(`${file.name} is past the limit of ${limit >> 20} MiB. Give it to \`fastgait serve\` instead.`);
      }
      const { results, skipped } = await call(`clips?clip=${encodeURIComponent(file.name)}`, file);
      tell(`Found ${countedPasses(results.length)} in ${file.name}.`);
      if (skipped.length) complain(new Error(`${file.name}: ${skipped[0][1]}. The sound frames were used.`));
    } catch (error) {
      complain(error);
    }
    uploads.splice(uploads.indexOf(file), 1);
  }
  showStatus();
}

// Dialogs

// `act(force)` does the job. If the server refuses but may be forced, a button named `anyway` offers that.
function ask({ title, body, verb, anyway = "", act, refusal = null }) {
  const showRefusal = (error) => {
    byId("dialog-problem").textContent = error?.message ?? "";
    byId("dialog-problem").hidden = !error;
    byId("force").hidden = !error?.mayForce;
  };
  byId("dialog-title").textContent = title;
  byId("dialog-body").replaceChildren(...body);
  byId("confirm").textContent = verb;
  byId("force").textContent = anyway;
  showRefusal(refusal);
  byId("form").oninput = () => showRefusal(null);
  byId("form").onsubmit = (event) => {
    event.preventDefault();
    whileBusy(event.submitter, async () => {
      await act(event.submitter === byId("force"));
      byId("dialog").close();
    }).catch((error) => (byId("dialog").open ? showRefusal(error) : complain(error)));
  };
  byId("dialog").showModal();
}

function nameField(value) {
  const field = element("input", { type: "text", required: true, maxLength: 1000, autocomplete: "off", value });
  field.setAttribute("list", "names");
  return field;
}

async function enrol(name, passes, force) {
  const { added } = await call("enroll", { name, passes: ids(passes), consent: true, force });
  consented.add(name);
  tell(added ? `Enrolled ${countedPasses(added)} of ${name}.` : `These passes of ${name} are already enrolled.`);
}

function askToEnrol(passes, name = "", refusal = null) {
  const field = nameField(name);
  const consent = element("input", { type: "checkbox", required: true, checked: consented.has(name) });
  field.oninput = () => {
    if (consented.has(name)) consent.checked = field.value.trim() === name;
  };
  const ticks = passes.map(() => element("input", { type: "checkbox", checked: true }));
  const cards = passes.map((pass, place) =>
    element("label", { className: "card" }, picture(pass), ticks[place], when(pass),
      element("p", { className: "faint" }, `frame ${pass.frames[0]}`)));
  ask({
    title: "Who is this?",
    body: [
      element("label", {}, "Name", field),
      element("label", {}, consent, "This person has agreed to be enrolled and recognised."),
      element("p", { className: "faint" }, "Untick any pass of someone else. Silhouettes are stored, and pictures are not."),
      element("div", { className: "cards" }, ...cards),
    ],
    verb: "Enrol",
    anyway: "Enrol anyway",
    refusal,
    act: (force) => {
      const chosen = passes.filter((_, place) => ticks[place].checked);
      if (!chosen.length) throw new Error("Tick at least one pass.");
      return enrol(field.value.trim(), chosen, force);
    },
  });
}

async function enrolAtOnce(name, passes) {
  if (!consented.has(name)) return askToEnrol(passes, name);
  await enrol(name, passes, false).catch((error) => askToEnrol(passes, name, error));
}

async function reject(pass) {
  await call("reject", { name: pass.match, passes: [pass.id] });
  tell(`${pass.match} now needs a closer match than that. You can undo this under People.`);
}

const dismiss = (passes) => call("dismiss", { passes: ids(passes) });

function askToRename({ name }) {
  const field = nameField(name);
  ask({
    title: `Rename ${name}`,
    body: [element("label", {}, "New name", field)],
    verb: "Rename",
    anyway: "Rename anyway",
    act: async (force) => {
      await call("rename", { old: name, new: field.value, force });
      consented.delete(name);
      tell(`Renamed ${name} to ${field.value.trim()}.`);
    },
  });
  field.select();
}

function askToForget({ name, passes }, clip) {
  const lost = countedPasses(clip ? clip.passes.length : passes);
  ask({
    title: clip ? `Remove ${lost} of ${name}?` : `Forget ${name}?`,
    body: [element("p", {}, `This erases ${lost} from the gallery, and cannot be undone.`)],
    verb: clip ? "Remove" : "Forget",
    act: async () => {
      await call("forget", { name, clip: clip?.id });
      consented.delete(name);
      tell(`Removed ${lost} of ${name}.`);
    },
  });
  byId("cancel").focus();
}

// Passes

function picture(pass) {
  const image = element("img", {
    loading: "lazy",
    alt: `A walk ${DIRECTIONS[pass.direction] ?? pass.direction}`,
    src: `/api/passes/${pass.id}/picture?token=${encodeURIComponent(token)}`,
  });
  image.style.animationDuration = `${pass.loop_seconds}s`;
  return element("div", { className: "loop" }, image);
}

function card(pass) {
  const named = pass.match && !pass.enrolled;
  return element("div", { className: "card" },
    picture(pass),
    element("p", { className: "verdict" }),
    element("p", { className: "faint", title: pass.direction }, pass.direction),
    element("p", { className: "faint", title: pass.clip }, `${when(pass)} · ${pass.clip}`),
    element("div", { className: "actions" },
      !pass.enrolled && button("Name…", () => askToEnrol([pass]), { ariaLabel: `Name the pass at ${when(pass)}` }),
      !pass.enrolled && button("✕", () => dismiss([pass]), { ariaLabel: `Dismiss the pass at ${when(pass)}`, title: "Dismiss" }),
      named && button(`Not ${pass.match}`, () => reject(pass), { className: "danger" })));
}

function showVerdict(node, pass) {
  const sure = pass.match && `${percent(pass.confidence)} sure`;
  node.textContent = pass.enrolled ? "✓ Enrolled" : sure || "Unknown";
  node.title = pass.enrolled ? "" : pass.reason;
  node.classList.toggle("good", Boolean(pass.enrolled));
}

// The person who is most often nearest to these passes, and was rejected for none.
function nearest(passes) {
  const rejected = new Set(passes.flatMap((pass) => pass.rejected));
  const names = passes.map((pass) => pass.candidates[0]?.name).filter((name) => name && !rejected.has(name));
  return names.find((name) => 2 * names.filter((other) => other === name).length > passes.length);
}

function groupActions(section) {
  const { name, passes } = section.group;
  const open = () => section.group.passes.filter((pass) => !pass.enrolled);
  const guess = !name && nearest(passes);
  const actions = [
    !name && ["Name group…", () => askToEnrol(open()), { className: "primary" }],
    guess && [`This is ${guess}`, () => enrolAtOnce(guess, open()), { title: "The nearest person, but too far to name" }],
    name && open().length && [`Enrol ${open().length} more…`, () => askToEnrol(open(), name)],
    ["Dismiss", () => dismiss(section.group.passes), { title: "Take these off the page. The gallery is not changed." }],
  ];
  reconcile(section.querySelector(".actions"), actions.filter(Boolean), ([text]) => text, (action) => button(...action));
}

function showGroups() {
  const sections = reconcile(byId("groups"), review.groups, (group) => [group.name ?? 0, group.name || group.passes[0].id], (group) =>
    element("section", { ariaLabel: group.name ?? "Unknown" },
      element("div", { className: "heading" },
        element("div", {}, element("h2", {}, group.name ?? "Unknown"), element("p", { className: "faint" })),
        element("div", { className: "actions" })),
      element("div", { className: "cards" })));
  sections.forEach((section, place) => {
    const { name, passes } = (section.group = review.groups[place]);
    const why = name ? "" : `: ${passes.at(-1).reason}`;
    section.querySelector(".heading p").textContent = countedPasses(passes.length) + why;
    groupActions(section);
    const shown = passes[0].time ? passes.toReversed() : passes;
    reconcile(section.querySelector(".cards"), shown, (pass) => [pass.id, pass.enrolled, pass.match], card)
      .forEach((node, index) => showVerdict(node.querySelector(".verdict"), shown[index]));
  });
  const { passes, seconds } = review.limits;
  byId("limits").textContent =
    `Passes stay in memory alone: at most ${passes}, for up to ${seconds / 3600} hours. ` +
    (review.crowded_out ? `${countedPasses(review.crowded_out)} made way for newer ones.` : "");
}

// People

function personSection(person) {
  const missing = person.missing_directions.map((direction) => DIRECTIONS[direction] ?? direction);
  const clips = person.clips.map((clip) =>
    element("div", { className: "clip" },
      element("span", {}, `${clip.clip || "A clip"}, frames ${clip.passes.map((span) => span.join("–")).join(", ")}`),
      button("Remove", () => askToForget(person, clip))));
  const undo = async () => {
    await call("reject", { name: person.name, passes: [] });
    tell(`Dropped the corrections for ${person.name}.`);
  };
  return element("section", { ariaLabel: person.name },
    element("div", { className: "heading" },
      element("h2", {}, person.name),
      element("div", { className: "actions" },
        person.corrected && button("Undo corrections", undo),
        button("Rename…", () => askToRename(person)),
        button("Forget…", () => askToForget(person), { className: "danger" }))),
    element("p", { className: "faint" },
      missing.length ? `Not yet enrolled walking ${missing.join(", ")}.` : "Enrolled in every direction."),
    element("details", {}, element("summary", {}, countedPasses(person.passes)), ...clips));
}

function showPeople() {
  const opened = new Set([...document.querySelectorAll("section:has(details[open])")].map((node) => node.ariaLabel));
  for (const section of reconcile(byId("people"), people, (person) => person, personSection)) {
    section.querySelector("details").open = opened.has(section.ariaLabel);
  }
  reconcile(byId("names"), people, ({ name }) => name, ({ name }) => element("option", { value: name }));
  byId("no-people").hidden = people.length > 0;
  byId("to-people").textContent = `People (${people.length})`;
}

// The whole page

function showStatus() {
  const read = new Set(status.reading.map(({ clip }) => clip));
  const lines = [
    ...status.cameras.map(({ name, state, problem }) => ({
      kind: { live: "live", connecting: "busy", reconnecting: "busy" }[state] ?? "",
      text: `${name}: ${state}${state === "reconnecting" ? ` (${problem})` : ""}`,
    })),
    ...status.reading.map(({ clip, frames }) => ({ kind: "busy", text: `Reading ${clip}: ${counted(frames, "frame", "frames")} so far` })),
    ...uploads.filter(({ name }) => !read.has(name)).map(({ name }) => ({ kind: "busy", text: `Sending ${name}` })),
  ];
  reconcile(byId("sources"), [...lines.entries()], ([place, { kind }]) => [place, kind], ([, { kind }]) =>
    element("p", { className: `source ${kind}` })).forEach((node, place) => (node.textContent = lines[place].text));
  const problems = [...new Set([...status.problems, ...ownProblems])].filter((text) => !closedProblems.has(text));
  reconcile(byId("problems"), problems, (text) => text, (text) =>
    element("p", { className: "problem" }, text, button("Close", () => {
      closedProblems.add(text);
      showStatus();
    })));
  byId("no-passes").hidden = !review.limits || review.groups.length > 0 || read.size + uploads.length > 0;
}

function show() {
  const focused = document.activeElement;
  showGroups();
  showPeople();
  showStatus();
  if (focused !== document.activeElement) keepFocus(focused);
}

// When the focused button has gone with its group, the keyboard goes on from the top of the list.
function keepFocus(focused) {
  if (document.activeElement !== document.body) return;
  const next = focused?.isConnected ? focused : document.querySelector("main > :not([hidden]) section button");
  (next ?? document.querySelector("main")).focus({ preventScroll: true });
}

function showView() {
  const current = location.hash === "#people" ? "people" : "passes";
  for (const view of ["passes", "people"]) {
    byId(`${view}-view`).hidden = view !== current;
    byId(`to-${view}`).ariaCurrent = view === current ? "page" : null;
  }
}

byId("add").onclick = () => byId("files").click();
byId("files").onchange = (event) => {
  upload([...event.target.files]);
  event.target.value = "";
};
byId("cancel").onclick = () => byId("dialog").close();
byId("dialog").onclose = () => {
  if (byId("dialog").open) return;
  byId("dialog-body").replaceChildren();
  if (byId("dialog").contains(document.activeElement)) document.activeElement.blur();
  keepFocus();
};
byId("still").checked = matchMedia("(prefers-reduced-motion)").matches;
window.ondragover = (event) => event.preventDefault();
window.ondrop = (event) => {
  event.preventDefault();
  upload([...event.dataTransfer.files]);
};
window.onhashchange = showView;
showView();
listen();
