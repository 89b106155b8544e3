"""The GraphQL schema. Resolvers name the caller, call one core operation and shape its result."""
