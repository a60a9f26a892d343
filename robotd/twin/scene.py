"""The twin's MuJoCo model: the published dimensions, in primitives."""

from math import atan2, cos, degrees, sin

import numpy as np

from robotd.arm import kinematics as k
from robotd.protocol import JOINTS
from robotd.twin import decor
from robotd.twin.decor import numbers
from robotd.twin.variation import Variation

SIZE = (640, 480)
FOVY_DEG = 45.0
STEP_S = 1 / 480
TRAVEL_DEG = (110.0, 103.0, 97.0, 100.0, 170.0)  # either side of the middle, as real files show
JAW_OPEN_DEG = 118.0

STALL_NM = 2.9  # the 12 V servo
FREE_SPEED_RAD_S = 4.7
GEAR_FRICTION_NM = 0.06
# The gears' friction grows with the load. It helps a joint that holds against gravity and hinders
# jaws that squeeze. This share gives the sag of real recordings: about 1 unit, at worst 3.
GEAR_LOSS = 0.5
JAW_TAPER_RAD = atan2(0.0037, 0.03)


def _joint(v: Variation, index: int, axis: str) -> str:
    """The servo's shaft, and behind it the backlash, which its encoder does not see."""
    name, zero, play = JOINTS[index], v.joint_zero_deg[index], v.play_deg[index] / 2
    return f"""
        <joint name="{name}" class="servo" axis="{axis}"
               range="{zero - TRAVEL_DEG[index]} {zero + TRAVEL_DEG[index]}"/>
        <joint name="{name}_play" class="play" axis="{axis}" range="{-play} {play}"/>"""


def _link(mass_kg: float, out_m: float, up_m: float) -> str:
    return f"""
        <geom type="box" fromto="0 0 0 {out_m} 0 {up_m}" size="0.024 0.012"
              mass="{mass_kg - 0.055}"/>
        <geom class="motor" pos="{out_m} 0 {up_m}" mass="0.055"/>"""


def _jaw(name: str, along_m: float, across_m: float, side: int) -> str:
    """A tapered finger whose inner face passes through the given point, 3 mm from its tip."""
    back = np.array([-cos(JAW_TAPER_RAD), side * sin(JAW_TAPER_RAD)])
    outward = np.array([sin(JAW_TAPER_RAD), side * cos(JAW_TAPER_RAD)])
    x, z = np.array([along_m, across_m]) + 0.035 * back + 0.003 * outward
    return f"""<geom name="{name}" class="touching" type="box" size="0.038 0.0055 0.003"
        pos="{x} 0 {z}" euler="0 {side * degrees(JAW_TAPER_RAD)} 0" mass="0.012"/>"""


def _tube(v: Variation) -> tuple[str, str]:
    half, radius = v.tube_length_m / 2, v.tube_diameter_m / 2
    shoulder = half - v.cap_length_m
    ring = [(shoulder, radius * cos(a), radius * sin(a)) for a in np.arange(16) * np.pi / 8]
    crimp = [(-half, y * v.crimp_width_m / 2, z * 0.001) for y in (-1, 1) for z in (-1, 1)]
    mesh = f'<mesh name="tube" vertex="{numbers(np.ravel(ring + crimp))}"/>'
    bands, printed = decor.print_on(v, np.array(ring), np.array(crimp))
    contact = f'contype="2" conaffinity="5" condim="4" friction="{v.tube_friction} 0.002"'
    body = f"""
        <body name="tube"><freejoint name="tube"/>
          <geom type="mesh" mesh="tube" mass="{0.9 * v.tube_mass_kg}" priority="1" {contact}
                rgba="{numbers(v.body_rgb)} 1"/>
          <geom type="cylinder" fromto="{shoulder} 0 0 {half} 0 0" size="{v.cap_width_m / 2}"
                mass="{0.1 * v.tube_mass_kg}" priority="1" {contact} rgba="{numbers(v.cap_rgb)} 1"/>
          {printed}
        </body>"""
    return mesh + bands, body


def mjcf(v: Variation) -> str:
    mesh, tube = _tube(v)
    floating = f'gravcomp="{GEAR_LOSS}"'
    face_m = k.TIP_M - 0.003
    motors = "".join(
        f'<motor joint="{name}" gear="{STALL_NM * (1 - GEAR_LOSS * (name == "gripper"))}"/>'
        for name in JOINTS
    )
    return f"""
<mujoco>
  <option timestep="{STEP_S}" integrator="implicitfast" cone="elliptic" impratio="10"
          noslip_iterations="2"/>
  <statistic extent="1"/>
  <visual>
    <global offwidth="{SIZE[0]}" offheight="{SIZE[1]}"/>
    <quality offsamples="0" shadowsize="{2048 * v.shadows}" numslices="14" numstacks="4"
             numquads="1"/>
    <map shadowclip="0.6"/>
    <headlight ambient="{numbers(0.45 * v.light_rgb)}" diffuse="0 0 0" specular="0 0 0"/>
  </visual>
  <default>
    <geom contype="0" conaffinity="0" rgba="{numbers(v.arm_rgb)} 1" solref="0.006 1"/>
    <joint solreflimit="0.005 1" solimplimit="0.99 0.999 0.001"/>
    <default class="touching"><geom contype="1" conaffinity="6" friction="0.4"/></default>
    <default class="motor"><geom type="box" size="0.016 0.02 0.016" rgba="0.1 0.1 0.1 1"/></default>
    <default class="servo">
      <joint damping="{STALL_NM / FREE_SPEED_RAD_S}" frictionloss="{GEAR_FRICTION_NM}"
             armature="0.01"/>
    </default>
    <default class="play"><joint damping="0.02" frictionloss="0.002" armature="0.002"/></default>
  </default>
  <asset>{mesh}</asset>
  <worldbody>
    <light directional="true" pos="{numbers((0.2, 0, 0) - v.light_direction)}"
           castshadow="{str(v.shadows).lower()}" dir="{numbers(v.light_direction)}"
           diffuse="{numbers(0.55 * v.light_rgb)}" specular="0.05 0.05 0.05"/>
    <camera name="top" pos="{numbers(v.camera_m)}" fovy="{FOVY_DEG}"
            euler="{numbers(v.camera_tilt_deg + np.array([0, 0, 90]))}"/>
    <geom name="table" type="plane" size="1 1 1" pos="0 0 {v.table_z_m}" group="3"
          contype="4" conaffinity="3" friction="0.4"/>
    {decor.table(v)}{decor.clutter(v)}
    <geom type="box" size="0.045 0.045 0.035" pos="0.015 0 0.03"/>
    <body pos="{k.PAN_AXIS_X_M} 0 0" {floating}>{_joint(v, 0, "0 0 -1")}
      <geom class="motor" size="0.03 0.025 0.03" pos="0.02 0 0.1" mass="0.1"/>
      <body pos="{k.SHOULDER_M[0]} {k.WRIST_SIDE_M} {k.SHOULDER_M[1]}" {floating}>
        {_joint(v, 1, "0 1 0")}{_link(0.103, *k.UPPER_ARM_M)}
        <body pos="{k.UPPER_ARM_M[0]} 0 {k.UPPER_ARM_M[1]}" {floating}>
          {_joint(v, 2, "0 1 0")}{_link(0.104, *k.LOWER_ARM_M)}
          <body pos="{k.LOWER_ARM_M[0]} 0 {k.LOWER_ARM_M[1]}" {floating}>{_joint(v, 3, "0 1 0")}
            <geom class="touching" type="box" size="0.026 0.02 0.016" pos="0.034 0 0" mass="0.079"/>
            <body pos="{k.WRIST_M} 0 0" euler="{degrees(k.ROLL_ZERO_RAD)} 0 0" {floating}>
              {_joint(v, 4, "-1 0 0")}
              <geom class="touching" type="box" size="0.018 0.024 0.028" pos="0.018 0 0.002"
                    mass="0.075"/>
              <geom class="motor" size="0.005 0.016 0.016" pos="0.012 0.05 0" mass="0.015"/>
              <camera name="wrist" pos="0.022 0.05 0" xyaxes="0 0 1 0.42 0.91 0" fovy="70"/>
              <site name="tool" pos="{k.TOOL_M} {k.TOOL_SIDE_M} {-k.FIXED_JAW_M}" group="3"/>
              {_jaw("fixed_jaw", face_m, -k.FIXED_JAW_M, -1)}
              <body pos="{k.JAW_PIVOT_M[0]} 0 {k.JAW_PIVOT_M[1]}" {floating}>
                <joint name="gripper" class="servo" axis="0 -1 0"
                       range="{degrees(k.JAW_CLOSED_RAD)} {JAW_OPEN_DEG}"
                       damping="{(1 - GEAR_LOSS) * STALL_NM / FREE_SPEED_RAD_S}"/>
                <!-- A squeezed tube slowly gives. Here the jaw does it in the tube's place. -->
                <joint name="give" type="slide" axis="0 0 1" range="0 0.005" armature="0.5"
                       stiffness="{v.tube_stiffness_n_m}"
                       damping="{v.tube_stiffness_n_m * v.tube_creep_s}"/>
                {_jaw("moving_jaw", face_m - k.JAW_PIVOT_M[0], k.FIXED_JAW_M - k.JAW_PIVOT_M[1], 1)}
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
    {tube}
  </worldbody>
  <actuator>{motors}</actuator>
</mujoco>"""
