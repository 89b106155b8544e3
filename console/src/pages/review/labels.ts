import { graphql } from "../../api/graphql";
import { paths } from "../../paths";

export const LABEL = graphql(`
  mutation LabelConversation($uid: ID!, $passed: Boolean, $category: String, $note: String) {
    labelConversation(uid: $uid, passed: $passed, category: $category, note: $note) {
      __typename
    }
  }
`);
export const MAX_NOTE = 2000;
export const WHOLE = "As a whole";

export const reviewPath = (agent: string, category: string) =>
  `${paths.review(agent)}?${new URLSearchParams({ category })}`;
