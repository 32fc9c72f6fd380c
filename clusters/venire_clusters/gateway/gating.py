"""The gate over HTTP."""

from fastapi import APIRouter

from venire_clusters.gateway.service import Service


def routes(service: Service) -> APIRouter:
    return APIRouter()
