// Asking before what somebody has typed is thrown away.

let hasUnsaved = () => false;

/** For the page that is shown, until `signal` says that it was left. */
export function guard(signal, isUnsaved) {
  if (signal.aborted) return;
  hasUnsaved = isUnsaved;
  signal.addEventListener("abort", release);
}

export function release() {
  hasUnsaved = () => false;
}

export function mayLeave() {
  if (hasUnsaved() && !confirm("Leave this form? What you typed has not been sent.")) return false;
  release();
  return true;
}

addEventListener("beforeunload", (event) => {
  if (hasUnsaved()) event.preventDefault();
});
