#include "widgets.h"

#include <GLFW/glfw3.h>
#include <mipgrad/scene/image.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <glm/common.hpp>

namespace mipgrad::viewer::ui {
namespace {

constexpr ImU32 kPlate = IM_COL32(10, 12, 16, 235);

constexpr int kNoScrolling = ImGuiWindowFlags_NoScrollbar | ImGuiWindowFlags_NoScrollWithMouse;
constexpr int kFixed =
    ImGuiWindowFlags_NoTitleBar | ImGuiWindowFlags_NoResize | ImGuiWindowFlags_NoMove;

ImFont* add_font(const char* path, float height) {
  // Latin, Greek, Cyrillic, punctuation, and a few signs of mathematics.
  static constexpr ImWchar kLetters[] = {0x20,   0x17F,  0x370,  0x45F, 0x2010,
                                         0x2044, 0x2202, 0x2265, 0};
  ImFontConfig config;
  config.SizePixels = std::round(height);
  config.OversampleH = 2;
  config.RasterizerMultiply = 1.15F;
  ImFontAtlas& atlas = *ImGui::GetIO().Fonts;
  return std::filesystem::exists(path)
             ? atlas.AddFontFromFileTTF(path, config.SizePixels, &config, kLetters)
             : atlas.AddFontDefault(&config);
}

ImGuiStyle make_style() {
  ImGuiStyle style;
  style.WindowPadding = {16, 12};
  style.FramePadding = {9, 5};
  style.ItemSpacing = {6, 6};
  style.ItemInnerSpacing = {8, 4};
  style.CellPadding = {5, 3};
  style.WindowBorderSize = 0;
  style.FrameRounding = style.GrabRounding = style.PopupRounding = style.ChildRounding = 5;
  style.ScrollbarSize = 10;
  style.GrabMinSize = 14;
  style.DisabledAlpha = 0.4F;
  const auto paint = [&](ImU32 colour, std::initializer_list<ImGuiCol> parts) {
    for (const ImGuiCol part : parts) style.Colors[part] = ImGui::ColorConvertU32ToFloat4(colour);
  };
  paint(kText, {ImGuiCol_Text});
  paint(kMuted, {ImGuiCol_TextDisabled});
  paint(kPanel, {ImGuiCol_WindowBg, ImGuiCol_PopupBg, ImGuiCol_ScrollbarBg});
  paint(kControl, {ImGuiCol_FrameBg, ImGuiCol_Button, ImGuiCol_Separator, ImGuiCol_TableHeaderBg,
                   ImGuiCol_TableBorderLight, ImGuiCol_TableBorderStrong});
  paint(kHover, {ImGuiCol_FrameBgHovered, ImGuiCol_FrameBgActive, ImGuiCol_ButtonHovered,
                 ImGuiCol_HeaderHovered, ImGuiCol_Border, ImGuiCol_ScrollbarGrab});
  paint(kBlue, {ImGuiCol_ButtonActive, ImGuiCol_Header, ImGuiCol_HeaderActive,
                ImGuiCol_SliderGrabActive, ImGuiCol_PlotHistogram});
  paint(IM_COL32(56, 100, 205, 170), {ImGuiCol_SliderGrab});
  paint(kGold, {ImGuiCol_CheckMark});
  paint(IM_COL32(0, 0, 0, 150), {ImGuiCol_ModalWindowDimBg});
  return style;
}

void fixed_window(const char* name, const Rect& place, ImGuiWindowFlags flags,
                  const std::function<void()>& contents) {
  ImGui::SetNextWindowPos(place.corner);
  ImGui::SetNextWindowSize(place.size);
  ImGui::Begin(name, nullptr, flags | kFixed | ImGuiWindowFlags_NoBringToFrontOnFocus);
  contents();
  ImGui::End();
}

}  // namespace

void Shared::load(float pixel_scale, float pixels_per_point) {
  scale = pixel_scale / pixels_per_point;
  ImGui::GetIO().Fonts->Clear();
  ImGui::GetIO().FontGlobalScale = 1 / pixels_per_point;
  add_font(MIPGRAD_FONT, 15 * pixel_scale);
  strong = add_font(MIPGRAD_STRONG_FONT, 15 * pixel_scale);
  large = add_font(MIPGRAD_STRONG_FONT, 22 * pixel_scale);
  small = add_font(MIPGRAD_FONT, 13 * pixel_scale);
  ImGui::GetStyle() = make_style();
  ImGui::GetStyle().ScaleAllSizes(scale);
}

Shared& shared() { return *static_cast<Shared*>(ImGui::GetIO().UserData); }
float px(float length) { return std::round(length * shared().scale); }
glm::vec2 px(float x, float y) { return {px(x), px(y)}; }

void mark(const std::string& label) {
  shared().places[label] = {ImGui::GetItemRectMin(), ImGui::GetItemRectSize()};
}

bool shortcut(int key, bool with_control) {
  return std::ranges::count(shared().presses, KeyPress{key, with_control}) > 0 &&
         !ImGui::GetIO().WantTextInput && !ImGui::IsPopupOpen("", ImGuiPopupFlags_AnyPopup);
}

void panel(const char* name, const Rect& place, const std::function<void()>& contents,
           bool scrolls) {
  fixed_window(name, place, scrolls ? 0 : kNoScrolling, contents);
}

void canvas(const char* name, const Rect& place, const std::function<void()>& contents) {
  ImGui::PushStyleVar(ImGuiStyleVar_WindowPadding, ImVec2(0, 0));
  ImGui::PushStyleColor(ImGuiCol_WindowBg, kBackdrop);
  fixed_window(name, place, kNoScrolling, [&] {
    ImGui::PopStyleColor();
    ImGui::PopStyleVar();
    contents();
  });
}

void dialog(const char* name, const char* title, glm::vec2 size,
            const std::function<bool()>& contents) {
  const glm::vec2 whole = ImGui::GetIO().DisplaySize;
  ImGui::SetNextWindowPos(whole / 2.0F, ImGuiCond_Always, {0.5F, 0.5F});
  ImGui::SetNextWindowSize(glm::min(size, whole));
  if (!ImGui::BeginPopupModal(name, nullptr, kFixed)) return;
  text(title, kText, shared().large);
  mark(title);
  if (contents() || std::ranges::count(shared().presses, KeyPress{GLFW_KEY_ESCAPE, false}) > 0)
    ImGui::CloseCurrentPopup();
  ImGui::EndPopup();
}

std::array<Rect, 3> columns(const Rect& whole, float right_width) {
  const float left = std::min(px(272), std::floor(whole.size.x * 0.3F));
  const float right = std::min(right_width, std::floor(whole.size.x * 0.35F));
  const auto column = [&](float from, float width) {
    return Rect{whole.corner + glm::vec2(from, 0), glm::max({width, whole.size.y}, glm::vec2(1))};
  };
  return {column(0, left), column(left, whole.size.x - left - right),
          column(whole.size.x - right, right)};
}

void text(const std::string& words, ImU32 colour, ImFont* font) {
  ImGui::PushFont(font);
  ImGui::PushStyleColor(ImGuiCol_Text, colour);
  ImGui::TextUnformatted(words.c_str());
  ImGui::PopStyleColor();
  ImGui::PopFont();
}

void note(const std::string& words, ImU32 colour) {
  ImGui::PushTextWrapPos();
  text(words, colour, shared().small);
  ImGui::PopTextWrapPos();
}

void heading(const char* title) {
  if (ImGui::GetCursorPosY() > px(20)) {
    ImGui::Dummy(px(0, 2));
    ImGui::Separator();
  }
  ImGui::Dummy(px(0, 0));
  text(title, kGold, shared().strong);
}

void hint(const std::string& words) {
  if (!ImGui::IsItemHovered(ImGuiHoveredFlags_AllowWhenDisabled) || ImGui::IsAnyItemActive())
    return;
  ImGui::BeginTooltip();
  ImGui::PushTextWrapPos(px(320));
  text(words);
  ImGui::PopTextWrapPos();
  ImGui::EndTooltip();
}

std::string row(const char* name) {
  ImGui::AlignTextToFramePadding();
  text(name, kMuted);
  ImGui::SameLine(px(112));
  ImGui::SetNextItemWidth(-FLT_MIN);
  return std::string("##") + name;
}

void fact(const char* name, const std::string& value, ImU32 colour) {
  text(name, kMuted);
  ImGui::SameLine();
  const float slack = ImGui::GetContentRegionAvail().x - ImGui::CalcTextSize(value.c_str()).x;
  ImGui::SetCursorPosX(ImGui::GetCursorPosX() + std::max(slack, 0.0F));
  text(value, colour);
}

bool button(const char* label, float width, bool lit) {
  ImGui::PushStyleColor(ImGuiCol_Button, lit ? kBlue : kControl);
  ImGui::PushStyleColor(ImGuiCol_ButtonHovered, lit ? IM_COL32(74, 120, 228, 255) : kHover);
  const bool pressed = ImGui::Button(label, {width, 0});
  ImGui::PopStyleColor(2);
  mark(label);
  return pressed;
}

float share_of_row(int count) {
  const float gap = ImGui::GetStyle().ItemSpacing.x;
  return std::floor((ImGui::GetContentRegionAvail().x + gap) / count - gap);
}

bool check(const char* label, bool& value) {
  ImGui::PushStyleVar(ImGuiStyleVar_FramePadding, px(2, 2));
  const bool changed = ImGui::Checkbox(label, &value);
  ImGui::PopStyleVar();
  mark(label);
  return changed;
}

int choose(const char* name, int chosen, Names names) {
  if (!ImGui::BeginCombo(row(name).c_str(), names[chosen], ImGuiComboFlags_HeightLarge)) {
    mark(name);
    return chosen;
  }
  for (int i = 0; i < std::ssize(names); ++i) {
    if (ImGui::Selectable(names[i], i == chosen)) chosen = i;
    mark(fmt::format("{}/{}", name, names[i]));
  }
  ImGui::EndCombo();
  return chosen;
}

int segments(int chosen, Names names, float width) {
  const int before = chosen;
  for (int i = 0; i < std::ssize(names); ++i) {
    if (i > 0) ImGui::SameLine();
    if (button(names[i], width, i == before)) chosen = i;
  }
  return chosen;
}

void picture(const gl::Texture& texture, const Rect& place, glm::vec2 from, glm::vec2 to) {
  shared().shown.push_back(texture);
  // A pointer or a number, by the version. The OpenGL back end turns it back into a name.
  const auto id =
      std::bit_cast<ImTextureID>(std::uintptr_t{texture.id()});  // NOLINT(*-qualified-auto)
  ImGui::GetWindowDrawList()->AddImage(id, place.corner, place.end(), from, to);
}

void label(glm::vec2 at, glm::vec2 anchor, const std::string& words, ImU32 colour, ImFont* font) {
  ImGui::PushFont(font);
  const glm::vec2 size = ImGui::CalcTextSize(words.c_str());
  ImGui::GetWindowDrawList()->AddText(glm::round(at - anchor * size), colour, words.c_str());
  ImGui::PopFont();
}

void badge(glm::vec2 at, glm::vec2 anchor, const std::string& words, ImU32 colour, bool small) {
  ImFont* font = small ? shared().small : nullptr;
  ImGui::PushFont(font);
  const glm::vec2 size =
      glm::vec2(ImGui::CalcTextSize(words.c_str())) + (small ? px(10, 4) : px(22, 12));
  ImGui::PopFont();
  const Rect plate{glm::round(at - anchor * size), size};
  ImGui::GetWindowDrawList()->AddRectFilled(plate.corner, plate.end(), kPlate, px(6));
  label(plate.center(), {0.5F, 0.5F}, words, colour, font);
}

void ring(glm::vec2 centre, float radius, ImU32 colour) {
  ImDrawList& list = *ImGui::GetWindowDrawList();
  list.AddCircle(centre, radius, colour & IM_COL32_A_MASK, 48, px(3.5F));
  list.AddCircle(centre, radius, colour, 48, px(2));
}

ImU32 packed(glm::vec3 srgb) { return ImGui::ColorConvertFloat4ToU32({srgb.r, srgb.g, srgb.b, 1}); }

ImU32 packed_linear(glm::vec3 linear) {
  return packed({scene::linear_to_srgb(linear.r), scene::linear_to_srgb(linear.g),
                 scene::linear_to_srgb(linear.b)});
}

std::string power_of_two(int exponent) {
  return fmt::format("{}{:.0f}", exponent < 0 ? "1/" : "", std::exp2(std::abs(exponent)));
}

void legend(const Rect& over, const std::string& title, const std::vector<std::string>& ticks) {
  const glm::vec2 size(std::min(px(400), over.size.x), px(70));
  const Rect plate{{std::floor(over.center().x - size.x / 2), over.end().y - size.y - px(14)},
                   size};
  const Rect bar{plate.corner + px(26, 32), {size.x - px(52), px(10)}};
  ImDrawList& list = *ImGui::GetWindowDrawList();
  list.AddRectFilled(plate.corner, plate.end(), kPlate, px(6));
  label({plate.center().x, plate.corner.y + px(9)}, {0.5F, 0}, title);
  constexpr int kPieces = 5;
  for (int i = 0; i < kPieces; ++i) {
    const float from = static_cast<float>(i) / kPieces, to = from + 1.0F / kPieces;
    const ImU32 left = packed(workflow::colour_ramp(from)),
                right = packed(workflow::colour_ramp(to));
    list.AddRectFilledMultiColor(bar.corner + bar.size * glm::vec2(from, 0),
                                 bar.corner + bar.size * glm::vec2(to, 1), left, right, right,
                                 left);
  }
  for (std::size_t i = 0; i < ticks.size(); ++i) {
    const glm::vec2 share(static_cast<float>(i) / (ticks.size() - 1), 1.5F);
    label(bar.corner + bar.size * share, {0.5F, 0}, ticks[i], kMuted, shared().small);
  }
  shared().places["Legend: " + title] = plate;
}

}  // namespace mipgrad::viewer::ui
