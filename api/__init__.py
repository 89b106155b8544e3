"""The HTTP service: authentication, the GraphQL mount and the few plain routes."""
