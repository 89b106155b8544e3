"""Operations that span features."""
