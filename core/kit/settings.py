"""What the operator sets through `DUET_*` environment variables."""

from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, FilePath, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="DUET_", env_ignore_empty=True, hide_input_in_errors=True)

    database_url: SecretStr
    redis_url: SecretStr
    secret_key: SecretStr = Field(min_length=32)
    fallback_secret_key: SecretStr | None = Field(default=None, min_length=32)
    public_url: str
    trusted_proxies: str = "127.0.0.1"
    allow_hosts: Annotated[frozenset[str], NoDecode] = frozenset()

    judge_model: str | None = None
    simulator_model: str | None = None
    verifier_model: str | None = None
    judge_context_tokens: int = Field(default=100_000, ge=4_000)

    lease_seconds: float = Field(default=15, ge=1)
    limit_seconds: float = Field(default=30, ge=1)
    drain_seconds: int = Field(default=30, ge=1)
    api_requests_per_minute: int = Field(default=12_000, ge=60)
    gateway_url: str | None = None
    gateway_backlog_mb: float = Field(default=512, gt=0)

    statement_issuer: str | None = None
    font_dir: Path | None = None
    training_dir: Path | None = None

    smtp_host: str | None = None
    smtp_port: int | None = Field(default=None, ge=1, le=65535)
    smtp_security: Literal["starttls", "tls", "none"] = "starttls"
    smtp_ca_file: FilePath | None = None
    smtp_username: str | None = None
    smtp_password: SecretStr | None = None
    smtp_from: str | None = None

    @property
    def secret_keys(self) -> list[str]:
        return [key.get_secret_value() for key in (self.secret_key, self.fallback_secret_key) if key]

    @field_validator("smtp_from")
    @classmethod
    def _require_sender(cls, value: str | None, info: ValidationInfo) -> str | None:
        is_address = value and value.isprintable() and "@" in parseaddr(value)[1]
        if info.data.get("smtp_host") and not is_address:
            raise ValueError("a mail server needs a sender, written as Duet <duet@example.com>")
        return value

    @field_validator("allow_hosts", mode="before")
    @classmethod
    def _split_hosts(cls, value: object) -> object:
        if isinstance(value, str):
            return {host.strip().lower() for host in value.split(",") if host.strip()}
        return value

    @field_validator("public_url", "gateway_url")
    @classmethod
    def _drop_trailing_slash(cls, value: str | None) -> str | None:
        return value and value.rstrip("/")
