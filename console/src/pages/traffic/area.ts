import type { Area } from "../../shell/routing";
import { Conversation } from "./Conversation";
import { Signals } from "./Signals";
import { Traffic } from "./Traffic";

// The first pattern that fits is taken, so Signals comes before a conversation.
export const area: Area = {
  agentPages: { "/traffic": Traffic, "/traffic/signals": Signals, "/traffic/:uid": Conversation },
};
