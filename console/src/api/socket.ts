import { createClient } from "graphql-ws";
import { useSyncExternalStore } from "react";
import { cache } from "./client";

const PING_MS = 10_000;
const LONGEST_RETRY_MS = 5_000;
const NORMAL_CLOSE = 1000;

let isDropped = false;
let silence: ReturnType<typeof setTimeout> | undefined;
const watchers = new Set<() => void>();

function setDropped(value: boolean): void {
  isDropped = value;
  watchers.forEach((tell) => tell());
}

/** It subscribes again by itself. Every subscription begins with the present state, which is how a page catches up. */
export const socket = createClient({
  url: `${location.origin.replace(/^http/, "ws")}/graphql`,
  retryAttempts: Infinity,
  shouldRetry: () => true,
  retryWait: (tries) =>
    new Promise((done) =>
      setTimeout(done, Math.min(250 * 2 ** tries, LONGEST_RETRY_MS) * (0.5 + Math.random())),
    ),
  keepAlive: PING_MS,
  lazyCloseTimeout: PING_MS,
  on: {
    // A link that died without closing would leave a gate's last figures on the page, looking live.
    ping: (received) => {
      if (!received) silence = setTimeout(() => socket.terminate(), PING_MS);
    },
    pong: (received) => {
      if (received) clearTimeout(silence);
    },
    connected: () => {
      if (isDropped) void cache.invalidateQueries();
      setDropped(false);
    },
    closed: (event) => {
      clearTimeout(silence);
      setDropped((event as CloseEvent).code !== NORMAL_CLOSE);
    },
  },
});

let subscriptions = 0;

/** Counts a subscription until the function that it returns is called. With none, a dropped link is no news. */
export function countSubscription(): () => void {
  subscriptions += 1;
  setDropped(isDropped);
  return () => {
    subscriptions -= 1;
    setDropped(isDropped);
  };
}

function watch(tell: () => void): () => void {
  watchers.add(tell);
  return () => watchers.delete(tell);
}

export function useIsReconnecting(): boolean {
  return useSyncExternalStore(watch, () => isDropped && subscriptions > 0);
}
