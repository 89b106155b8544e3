import { shellQuoted } from "../../ui/Snippet";

export const environment = (key: string) => `export DUET_URL=${shellQuoted(location.origin)}
export DUET_API_KEY=${shellQuoted(key)}`;

export const ADD_MODELS = `duetmachines models add gpt-4o --provider openai
duetmachines models add gpt-4o-mini --provider openai
duetmachines models roles --judge gpt-4o`;

export const tryTraces = (agent: string) => `duetmachines try traces.jsonl --agent ${shellQuoted(agent)}`;

export const checkASample = (live: string, candidate: string) => `cat > front-desk.yaml <<'END'
name: Front desk
model: ${JSON.stringify(live)}
prompt: You answer customers of a bike shop, which opens at 8.
tests:
  - name: Gives the opening time
    customer: {says: ["When do you open?"]}
    expect: [{says: "8"}]
END
duetmachines apply front-desk.yaml &&
  duetmachines check --agent 'Front desk' --model ${shellQuoted(candidate)}`;
