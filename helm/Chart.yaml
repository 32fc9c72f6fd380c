apiVersion: v2
name: venire
description: A Venire fleet as a KubeRay RayService
type: application
version: 0.1.0
appVersion: 0.1.0
