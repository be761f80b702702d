// The guard's verdicts in words. They say "traced", never "correct".
export const OUTCOMES = {
  grounded_on_artifacts: { label: "Grounded", tone: "good", icon: "check" },
  partial: { label: "Partial", tone: "warn", icon: "alert" },
  refused: { label: "Refused", tone: "bad", icon: "barred" },
  conversational: { label: "Conversational", tone: "neutral", icon: "chat" },
  failed: { label: "Failed", tone: "bad", icon: "alert" },
  cancelled: { label: "Stopped", tone: "neutral", icon: "stop" },
};

export const CLAIMS = {
  supported: { label: "Traced", tone: "good", meaning: "This figure is in the output of code that ran." },
  derived: { label: "Derived", tone: "good", meaning: "It follows in one step from figures that were traced." },
  given: { label: "Given", tone: "neutral", meaning: "It comes from you, or is a parameter of the code. It is not a result." },
  weak: { label: "Weak", tone: "warn", meaning: "Nothing ties this figure to a result, and chance could explain it. Check it before you rely on it." },
  claim_mismatch: { label: "Not traced", tone: "bad", meaning: "No output backs this figure. Do not rely on it." },
  laundered: { label: "Typed in", tone: "bad", meaning: "It was typed into the code and printed, not computed. Do not rely on it." },
};

export const BLOCKS = {
  oversized: "Blocked: too large",
  disallowed_mime: "Blocked: type not allowed",
  executable_rejected: "Blocked: executable",
  unfenced_hostile: "Blocked: hostile content",
  budget_exceeded: "Blocked: over budget",
  hash_unbound: "Blocked: could not be hashed",
};

export const ENDINGS = {
  error: "Error",
  timeout: "Timed out",
  out_of_memory: "Out of memory",
  crashed: "Crashed",
  cancelled: "Stopped",
};

export const isUntraced = (claim) => CLAIMS[claim.verdict].tone === "bad";
