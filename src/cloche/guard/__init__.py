"""Input policy, quarantine, fence, claims, budget and receipts: pure code over the neutral transcript."""
