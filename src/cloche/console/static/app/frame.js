// Runs inside the sandboxed frame: the only place where markup from a sandbox is parsed.
import DOMPurify from "../vendor/purify.js";

const output = document.getElementById("output");

// The policy stops every load, but a browser may still connect ahead to a link's host.
DOMPurify.addHook("uponSanitizeAttribute", (_, attribute) => {
  const isAddress = /^(xlink:href|href|src|srcset|action|poster|background)$/.test(attribute.attrName);
  if (isAddress && !/^(#|data:image\/)/.test(attribute.attrValue)) attribute.keepAttr = false;
});

addEventListener("message", ({ source, data }) => {
  if (source !== parent) return;
  document.documentElement.style.colorScheme = data.scheme;
  // matplotlib draws its letters with <use>, and only references within the picture are left.
  const rules = { RETURN_DOM_FRAGMENT: true, FORCE_BODY: true, ADD_TAGS: ["use"], FORBID_TAGS: ["form", "input"] };
  output.replaceChildren(DOMPurify.sanitize(data.markup, rules));
  report();
});

function report() {
  const scrollbar = innerHeight - document.documentElement.clientHeight;
  parent.postMessage(output.offsetHeight + scrollbar + 1, "*");
}

new ResizeObserver(report).observe(output);
