import { invalid } from "../../api/refusals";
import type { Values } from "../../ui/values";

/** A browser rounds a long whole number, such as an id, and saving it would change it unseen. */
export function exact<T>(value: T): T {
  JSON.stringify(value, (_, each: unknown) => {
    if (!Number.isInteger(each) || Number.isSafeInteger(each)) return each;
    throw invalid(
      "It holds a number that is too long for a browser to keep exact.",
      "Make this change in the agent file.",
    );
  });
  return value;
}

/** Undefined when the field is empty. With several on a form, a mistake has to say which it is in. */
export function jsonIn(values: Values, name: string, label: string): unknown {
  try {
    return values.text(name) ? JSON.parse(values.text(name)) : undefined;
  } catch (error) {
    throw invalid(`${label}: that is not JSON. ${(error as Error).message}`, "Correct it, and save again.");
  }
}
