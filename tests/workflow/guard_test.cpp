#include <mipgrad/workflow/inputs.h>
#include <mipgrad/workflow/saving.h>

#include "scene/scratch.h"

namespace mipgrad::workflow {
namespace {

namespace fs = std::filesystem;
using scene::SampleType;
using ::testing::IsSubstring;

const std::string kTriangle = "v 0 0 1\nv 1 0 1\nv 0 1 1\nvt 0 0\nvt 1 0\nvt 0 1\nf 1/1 2/2 3/3\n";

/// On Windows, only an administrator may make a symbolic link.
constexpr bool kMakesLinks = fs::path::preferred_separator == '/';

class GuardTest : public scene::ScratchTest {
 protected:
  const scene::Image picture_ = scene::noise(4, 4, 3, SampleType::srgb8);

  /// One frame, with these keys besides its pose.
  void put_json(const std::string& keys) {
    put("c/transforms.json", R"({"fl_x": 4, "w": 4, "h": 4, "frames": [{)" + keys +
                                 R"(, "transform_matrix": [[1,0,0,0],[0,1,0,0],[0,0,1,0]]}]})");
  }
  void put_colmap(const std::string& name) {
    put("c/sparse/0/cameras.txt", "1 PINHOLE 4 4 4 4 2 2\n");
    put("c/sparse/0/images.txt", "1 1 0 0 0 0 0 0 1 " + name + "\n\n");
  }
  void load(const scene::CaptureOptions& options = {}) {
    guard_ = load_inputs(context, {folder / "c", {}, options}).guard;
  }

  std::string check(const std::string& name, Output::Kind kind = Output::Kind::named) const {
    return refusal([&] { guard_.check({{folder / name, "the output", kind}}); });
  }
  std::string check_render(const std::string& name) const {
    return check(name, Output::Kind::render);
  }
  std::string check_model(const std::string& name, const scene::Pages& pages = {},
                          SampleType type = SampleType::srgb8) const {
    return refusal([&] { guard_.check(model_outputs(folder / name, type, pages)); });
  }

  Guard guard_;
};

TEST_F(GuardTest, AnInputIsKnownByAnySpelling) {
  const fs::path input = put("deep/er/input", "x");
  guard_.protect_file(input, "the input");
  fs::create_hard_link(input, folder / "hard");
  for (const char* name : {"deep/er/input", "deep//er/./input", "hard", "absent/../deep/er/input"})
    EXPECT_PRED_FORMAT2(IsSubstring, "is the input", check_render(name));
  EXPECT_EQ(check("deep/input"), "accepted");
  // Where letter case tells files apart, this is another one.
  EXPECT_EQ(check("deep/er/Input") == "accepted", !fs::exists(folder / "deep/er/Input"));
}

TEST_F(GuardTest, AnInputIsKnownThroughSymbolicLinks) {
  if (!kMakesLinks) GTEST_SKIP() << "It makes symbolic links.";
  guard_.protect_file(put("deep/er/input", "x"), "the input");
  fs::create_directory_symlink("deep/er", folder / "short");
  fs::create_symlink("short/input", folder / "soft");
  fs::create_symlink("soft", folder / "softer");
  for (const char* name :
       {"short/input", "short/../er/input", "soft", "softer", "absent/../short/input"})
    EXPECT_PRED_FORMAT2(IsSubstring, "is the input", check_render(name));

  guard_ = {};
  guard_.protect_file(folder / "softer", "the input");
  EXPECT_EQ(check("deep/er/input"),
            "deep/er/input: is the input: choose another name for the output");
}

TEST_F(GuardTest, NoTwoOutputsShareAPlace) {
  std::vector reports{"a.obj", "./a.png", "A.MTL"};
  if (kMakesLinks) fs::create_symlink("a.mtl", folder / reports.emplace_back("dangling"));
  for (const char* report : reports) {
    Outputs outputs = model_outputs(folder / "a.obj", SampleType::srgb8, {});
    outputs.push_back({folder / report, "the report"});
    EXPECT_PRED_FORMAT2(IsSubstring, "is also the model", refusal([&] { guard_.check(outputs); }));
  }
}

TEST_F(GuardTest, NothingLandsWhereAJsonCaptureLooks) {
  put_json(R"("file_path": "./train/a", "mask_path": "cut/a.jpg")");
  put("c/train_4/a.exr", picture_);
  put("c/cut_2/a.jpg", picture_);
  put("c/mesh.ply.txt", "");
  load();
  for (const char* name : {"train/a.png", "train_2/a.jpeg", "TRAIN/A.PNG", "train_4/a.png"})
    EXPECT_PRED_FORMAT2(IsSubstring, "photos", check_render(std::string("c/") + name));
  for (const char* name : {"cut/a.jpg", "cut_2/a.jpg", "train_4/dynamic_mask_a.png", "masks/a.png",
                           "masks/train/a.exr.png"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, "masks", check_render(std::string("c/") + name));
  }
  for (const char* name : {"transforms.json", "Transforms_Test.json", "holdout.txt", "mesh.glb"})
    EXPECT_PRED_FORMAT2(IsSubstring, "choose another", check(std::string("c/") + name));
  if (kMakesLinks) fs::create_symlink("../../elsewhere.png", folder / "c/train_4/a.png");
  EXPECT_PRED_FORMAT2(IsSubstring, "photos", check("c/train_4/a.png"));

  EXPECT_EQ(check_render("c/renders/train/a.png"), "accepted");
  EXPECT_EQ(check_model("c/train_4/b.obj"), "accepted");
  EXPECT_EQ(check_model("c/train_4/a.glb"), "accepted");
  EXPECT_EQ(check("c/report.json"), "accepted");
}

TEST_F(GuardTest, NothingLandsWhereAColmapCaptureLooks) {
  put_colmap("left/a.jpg");
  const std::string store = kMakesLinks ? "store" : "c/images_2";
  put(store + "/left/a.jpg", picture_);
  if (kMakesLinks) fs::create_directory_symlink("../store", folder / "c/images_2");
  put("cuts/left/a.png", picture_);
  put("c/mesh.ply",
      "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\n"
      "property float z\nelement face 1\nproperty list uchar int vertex_indices\n"
      "end_header\n0 0 1\n1 0 1\n0 1 1\n3 0 1 2\n");
  load({put("list", "a\n"), folder / "cuts"});
  for (const char* name :
       {"c/images/left/a.png", "c/left/a.png", "c/masks/left/a.png", "cuts/left/a.jpg.png",
        "c/sparse/0/images.txt", "c/sparse/0/points3D.bin", "list", "c/mesh.obj", "c/mesh.ply"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, "render into another folder", check_render(name));
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "render into another folder",
                      check_render(store + "/left/a.png"));
  EXPECT_EQ(check_model("c/mesh.glb"), "accepted");  // mesh.ply comes first.

  guard_ = load_inputs(context, {folder / "c/sparse/0"}).guard;
  EXPECT_PRED_FORMAT2(IsSubstring, "photos", check_render("c/sparse/images/left/a.png"));
}

TEST_F(GuardTest, ASkippedPhotoKeepsItsPlace) {
  put("c/sparse/0/cameras.txt", "1 PINHOLE 4 4 4 4 2 2\n");
  put("c/sparse/0/images.txt", "1 1 0 0 0 0 0 0 1 a.png\n\n2 1 0 0 0 0 0 0 1 b.png\n\n");
  put("c/images/a.png", picture_);
  load({{}, {}, false, true});
  EXPECT_EQ(check_model("c/images/b.obj"),
            "c/images/b.png: would later be read as one of the capture's photos: choose another "
            "name for the model");
}

TEST_F(GuardTest, EveryFileOfTheInputMeshIsKept) {
  put("in.obj", std::string(65530, '#') + "\nMTLLIB absent.mtl lib\\scan.mtl\r\n" + kTriangle);
  put("lib/Scan.mtl",
      "newmtl unused\nmap_Kd \"a b.png\"\nmap_Bump -bm 2 ../bump.png\nmap_Ks t.<UDIM>.png\n"
      "map_Ns C:\\old\\moved.png\n");
  put("lib/t.1002.png", "");
  guard_.protect_mesh(folder / "in.obj");
  guard_.protect_mesh(put("in.ply", "ply\ncomment TextureFile ply.png\nend_header\n"));
  guard_.protect_mesh(
      put("in.gltf", R"({"buffers": [{"uri": "a%20b.bin"}, 7], "images": [{"uri": "gltf.png"}]})"));
  for (const char* name : {"absent.mtl", "lib/Scan.mtl", "lib/a b.png", "bump.png",
                           "lib/t.1002.png", "moved.png", "ply.png", "a b.bin", "gltf.png"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, "a file of the input mesh", check(name));
  }
}

TEST_F(GuardTest, AModelReplacesOnlyItsOwnCompanions) {
  const scene::Model model{scene::load_mesh(put("in.obj", kTriangle)), {picture_}};
  for (const char* name : {"m_0.obj", "m_0.obj", "- m é.obj", "- m é.obj", "m.obj"})
    save_model(context, guard_, folder / name, model);
  EXPECT_PRED_FORMAT2(IsSubstring, "m_0.png: exists", check_model("m.obj", {2}));
  EXPECT_EQ(check_model("m.obj", {2, {1001, 1002}}), "accepted");
  put("m.1002.png", "");
  EXPECT_PRED_FORMAT2(IsSubstring, "m.1002.png: exists", check_model("m.obj", {2, {1001, 1002}}));
  put("m.exr", "");
  EXPECT_PRED_FORMAT2(IsSubstring, "m.exr: exists",
                      check_model("m.obj", {}, SampleType::linear_float));
  put("m.obj", kTriangle);
  EXPECT_PRED_FORMAT2(IsSubstring, "m.mtl: exists", check_model("m.obj"));
  EXPECT_EQ(check_model("m.glb"), "accepted");
}

TEST_F(GuardTest, RendersAndCheckpointsReplaceOnlyTheirOwnKind) {
  put("render.png", scene::noise(4, 4, 4, SampleType::srgb8));
  put("texture.png", picture_);
  put("state", "MIPGRADC");
  EXPECT_EQ(check_render("render.png"), "accepted");
  EXPECT_PRED_FORMAT2(IsSubstring, "not an earlier render", check_render("texture.png"));
  EXPECT_EQ(check("state", Output::Kind::checkpoint), "accepted");
  EXPECT_PRED_FORMAT2(IsSubstring, "not a checkpoint",
                      check("render.png", Output::Kind::checkpoint));
  EXPECT_PRED_FORMAT2(IsSubstring, "is a checkpoint", check("state"));
}

TEST_F(GuardTest, WhatCannotBeWrittenIsRefusedBeforeTheWork) {
  EXPECT_EQ(check_model("a.obj", {}, SampleType::linear_float), "accepted");
  EXPECT_EQ(check_model("a.stl"), "a.stl: the name must end in .obj or .glb");
  EXPECT_EQ(check_model("no/a.glb"), "no/a.glb: cannot write: its folder does not exist");
  EXPECT_EQ(check_model("a.glb", {}, SampleType::srgb16),
            "a.glb: a GLB's textures are 8-bit: write an OBJ for more");
  EXPECT_EQ(files(), 0);
  fs::create_directory(folder / "a.1012.png");
  EXPECT_EQ(check_model("a.obj", {2, {1001, 1012}}), "a.1012.png: cannot write: it is a folder");
}

}  // namespace
}  // namespace mipgrad::workflow
