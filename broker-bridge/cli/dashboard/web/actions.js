// The dialog that asks before each action, and then shows what its command has printed.
import { find, h, update } from "./dom.js";
import { badge, commandBox, counted } from "./parts.js";
import { queryText, route } from "./route.js";

const dialog = /** @type {HTMLDialogElement} */ (find("dialog"));

/** Rises with each question, so that a late answer does not replace the next one. */
let turns = 0;

// A question belongs to its page, and the button that asked it may be gone afterwards.
addEventListener("hashchange", () => {
  ++turns;
  dialog.close();
});
dialog.addEventListener("close", () => {
  if (document.activeElement === document.body) find("main").focus({ preventScroll: true });
});

/**
 * @template Answer
 * @param {"GET" | "POST"} method
 * @param {Texts} query
 * @returns {Promise<Answer | Refusal>}
 */
async function call(method, query) {
  try {
    return await (await fetch(`api/action${queryText(query)}`, { method })).json();
  } catch {
    return {
      error: `The dashboard did not answer.${method === "POST" ? " The command may or may not have run." : ""}`,
    };
  }
}

/**
 * The way out comes first, and so has the focus.
 * @param {Content} title
 * @param {Content} content
 * @param {HTMLElement} [yes]
 */
function show(title, content, yes) {
  const close = h("button", {}, yes ? "Not now" : "Close");
  close.addEventListener("click", () => dialog.close());
  dialog.replaceChildren();
  update(dialog, [h("h2", { id: "question" }, title), content, h("div.buttons", {}, close, yes)]);
  if (!dialog.open) dialog.showModal();
  close.focus();
}

/**
 * @param {Texts} order
 * @param {Preview} preview
 */
async function run(order, { label, command, question, nodes }) {
  const turn = turns;
  show([label, badge("running")], commandBox(command));
  /** @type {Outcome | Refusal} */
  const outcome = await call("POST", { ...order, question, nodes: String(nodes) });
  const { succeeded, output } = "error" in outcome ? { succeeded: false, output: outcome.error } : outcome;
  // A failure is shown even if the dialog was closed meanwhile.
  if (dialog.open ? turn !== turns : succeeded) return;
  show(
    [label, badge(succeeded ? "succeeded" : "failed")],
    [commandBox(command), h("pre.output", { tabindex: 0 }, output || "It printed nothing.")],
  );
}

/** @param {Texts} order A button's verb, subject and detail. */
export async function ask(order) {
  const turn = ++turns;
  const isExport = order.verb === "export";
  const { query } = route();
  /** @type {Preview | Refusal} */
  const preview = await call("GET", isExport ? { ...query, ...order } : order);
  if (turn !== turns) return;
  if ("error" in preview) return show("That cannot be done", h("p", {}, preview.error));

  const { label, nodes, effect, command, drastic, prohibition } = preview;
  const yes = isExport
    ? h("a.button.yes", { href: `nodes.csv${queryText(query)}`, download: "nodes.csv" }, label)
    : h(drastic ? "button.yes.drastic" : "button.yes", {}, label);
  yes.addEventListener("click", () => (isExport ? dialog.close() : run(order, preview)));
  show(
    [`${label}?`, h("span.muted", {}, order.subject)],
    [
      h("p", {}, h("b", {}, `This touches ${counted(nodes, "node")}. `), effect),
      h("p.muted", {}, "In a terminal:"),
      commandBox(command),
      prohibition && h("p.trouble", {}, prohibition),
    ],
    prohibition ? undefined : yes,
  );
}
