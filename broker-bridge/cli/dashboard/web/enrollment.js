import { h } from "./dom.js";
import {
  badge,
  buttons,
  card,
  firstDevice,
  labelLinks,
  localTime,
  pager,
  pageTitle,
  table,
} from "./parts.js";

/**
 * @param {EnrollmentRequest} request
 * @returns {Content[]}
 */
function requestRow({ node, fingerprint, token, device, note, denied, age, buttons: actions }) {
  const { hostName, serial, os, architecture, version } = device;
  return [
    [h("b", {}, node), h("p", {}, h("code.whole", {}, fingerprint))],
    [
      badge(denied ? "Denied" : "Waiting"),
      " ",
      h("span.muted", {}, `asked ${age} ago`),
      h("p.reason", {}, note),
    ],
    [
      [os, architecture].filter(Boolean).join(", "),
      h(
        "p.muted",
        {},
        [hostName, serial && `serial ${serial}`, version && `agent ${version}`].filter(Boolean).join(" · "),
      ),
    ],
    token,
    buttons(actions),
  ];
}

/**
 * @param {Token} token
 * @returns {Content[]}
 */
function tokenRow({ name, used, uses, expires, expired, autoApprove, labels }) {
  return [
    h("b", {}, name),
    badge(expired ? "Expired" : used >= uses ? "UsedUp" : "Valid"),
    h("span.whole", {}, used, " of ", uses),
    expires ? localTime(expires) : "never",
    autoApprove ? "automatic" : "by hand",
    labelLinks(labels),
  ];
}

/**
 * @param {EnrollmentPage} page
 * @returns {Content}
 */
export function enrollment(page) {
  const { requests, slice, tokens } = page;
  return [
    pageTitle(
      "Enrolment",
      "Nothing checks what a device says of itself. If in doubt, compare its fingerprint with the one in its log.",
      buttons(page.buttons),
    ),
    card(
      "Requests",
      "",
      requests.length > 0
        ? table(
            ["Asks for the name", "Status", "Says of itself", "Token", h("span.unseen", {}, "Actions")],
            requests.map(requestRow),
          )
        : h("p.muted", {}, "No device is waiting."),
      pager(slice),
    ),
    card(
      "Tokens",
      "",
      tokens.length > 0
        ? table(["Name", "Status", "Used", "Expires", "Approval", "Labels"], tokens.map(tokenRow))
        : firstDevice(),
    ),
  ];
}
