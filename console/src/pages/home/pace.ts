/** How long Home waits between readings: of what a person may be waiting for, and of the rest. */
export const OFTEN_MS = 5_000;
export const SELDOM_MS = 30_000;
