// What the policy's fields and presets mean. A field that is not listed appears under "Other".

import { plural } from "../core/format.js";

export const GROUPS = {
  "First value": {
    initial_value: "Of a memory with no importance",
    evaluate: "Adjust it by what the text says",
    instruction_weight: "Added for a standing instruction",
    constraint_weight: "Added for a constraint, such as an allergy",
    preference_weight: "Added for a preference",
    fact_weight: "Added for a personal fact",
    small_talk_penalty: "Taken off for small talk",
    size_cost: "Taken off for each doubling past 256 tokens",
  },
  Rewards: {
    access_reward: "For being a relevant hit",
    inject_reward: "On top, for entering a context",
    useful_reward: "For good feedback",
    useless_penalty: "For bad feedback",
    rewarded_hits: "Best hits that can earn a reward",
    reward_all: "Reward every hit, relevant or not",
  },
  Decay: {
    half_life_days: "For normal memories",
    lasting_half_life_days: "For lasting ones",
    fleeting_half_life_days: "For fleeting ones",
  },
  Tiers: {
    hot_up: "The value that makes a memory hot",
    hot_down: "Below this it stops being hot",
    warm_up: "The value that makes it warm",
    warm_down: "Below this it goes cold",
    hot_cap: "Places in the hot tier",
    new_share: "Their share kept for new memories",
    pin_cap: "Pins in a scope",
  },
  Deletion: {
    evict_below: "Delete cold memories below this value",
    ttl_days: "Delete memories after this long",
  },
  Budget: {
    reach: "The tiers that are searched",
    warm_sample: "Warm memories, if reach is sample",
    max_vectors: "Vectors compared in a request",
    max_postings: "Entries of keyword lists read",
    max_rows: "Passages rescored",
    max_attributes: "Values tested for a filter",
    max_injected: "Memories in a context, besides pins",
  },
  "Latency target": {
    p99_target_ms: "Narrow the budget when searches are slower",
    budget_floor: "The least share of the budget to keep",
  },
  "Summaries and facts": {
    summaries: "How to summarise; abstractive needs an LLM",
    summary_min_tokens: "Less text than this is not summarised",
    summary_share: "A summary's length, as a share of its sources",
    extract_facts: "Extract facts, if an LLM is configured",
    llm_token_cost: "What an LLM token costs, in tokens saved",
    llm_tokens_per_day: "The most LLM tokens to spend in a day",
  },
  Index: {
    cell_size: "The most vectors in a cell",
    fanout: "The most cells in a branch",
    chunk_size: "The most postings in a chunk",
    cache_mb: "RAM for indexes, for each handle",
  },
};

export const CHOICES = { reach: ["all", "sample", "hot"], summaries: ["off", "extractive", "abstractive"] };

export const DELETING_FIELDS = {
  evict_below: (value) => `From now on, a cold memory is deleted once its value falls below ${value}.`,
  ttl_days: (days) =>
    `From now on, expired memories are deleted, ` +
    `and new ones expire after ${plural(days, "day", "days")} unless pinned.`,
};

export const PRESETS = {
  default: "Searches every tier, within the budget.",
  exhaustive: "Searches every cell and posting, however long that takes.",
  paper: "Searches an uncapped hot tier and a sample of warm.",
  lru: "Searches only the 1,024 most recently used memories.",
  ttl: "Searches every cell and posting.",
};
