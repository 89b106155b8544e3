import { graphql, type ResultOf } from "../../api/graphql";

export const CONVERSATION = graphql(`
  query TrafficConversation($agent: String!, $uid: String!) {
    conversation(agent: $agent, id: $uid) {
      uid
      id
      sources
      models
      steps
      startedAt
      lastAt
      ended
      ending
      textDropped
      metadata
      cost
      reportedCost
      judging
      outcomes {
        name
        happened
        amount
      }
      turns {
        role
        text
        step
        toolCalls {
          name
          arguments
        }
      }
      modelCalls {
        step
        model
        cost
        tokens {
          input
          cached
          output
        }
      }
      snapshots {
        step
        model
        prompt
        values
        tools
        parameters
      }
      judgment {
        judgedAt
        intent
        noVerdict
        parts
        cost
        model {
          name
        }
      }
      issues {
        uid
        turn
        quote
        explanation
        expected
        finding {
          uid
          title
          status
        }
      }
      grades {
        name
        isRuled
        holds
        reason
      }
      signals {
        name
        isRuled
        holds
        reason
      }
      labels {
        category
        passed
        note
        labelledBy
      }
    }
    agent(agent: $agent) {
      categories {
        name
      }
    }
  }
`);

export type Whole = ResultOf<typeof CONVERSATION>["conversation"];
